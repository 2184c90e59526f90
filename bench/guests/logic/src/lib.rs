//! The work that both kits' plugins do, so that only the kit differs.

use std::collections::BTreeMap;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct Text {
    pub text: String,
    pub max_sentences: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    success: bool,
    summary: String,
    original_length: usize,
    summary_length: usize,
}

/// As GarraIA's guide does it: every sentence is found, and the first few are kept.
pub fn summarize(input: Text) -> Summary {
    let mut kept = input.text.split(". ").collect::<Vec<_>>();
    kept.truncate(input.max_sentences.unwrap_or(3));
    let summary = kept.join(". ");
    Summary { success: true, original_length: input.text.len(), summary_length: summary.len(), summary }
}

pub struct Patterns(Vec<(Regex, &'static str)>);

#[derive(Serialize, JsonSchema)]
pub struct Redacted {
    text: String,
}

impl Patterns {
    pub fn compile() -> Self {
        let patterns = [
            (r"[\w.+-]+@[\w-]+\.[\w.]+", "[email]"),
            (r"\b(?:\d{4}[ -]){3}\d{4}\b", "[card]"),
            (r"\b\d{1,3}(?:\.\d{1,3}){3}\b", "[address]"),
            (r"\+\d{1,3}[ -]\d{3}[ -]\d{4}", "[phone]"),
        ];
        Self(patterns.map(|(pattern, label)| (Regex::new(pattern).unwrap(), label)).into())
    }

    /// A regex builds its search tables as it meets text. None of this text is in a timed input.
    pub fn warmed(self) -> Self {
        self.redact("Write to x.y@sample.net, or call +44 123 4567; pay by 1111-2222-3333-4444 from 203.0.113.250 today.".into());
        self
    }

    pub fn redact(&self, text: String) -> Redacted {
        Redacted { text: self.0.iter().fold(text, |text, (pattern, label)| pattern.replace_all(&text, *label).into_owned()) }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Orders {
    orders: Vec<Order>,
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    id: u64,
    customer: String,
    tags: Vec<String>,
    lines: Vec<Line>,
}

#[derive(Deserialize, JsonSchema)]
struct Line {
    quantity: u32,
    price: f64,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Account {
    orders: Vec<u64>,
    tags: BTreeMap<String, u32>,
    total: f64,
}

pub type Accounts = BTreeMap<String, Account>;

pub fn by_customer(input: Orders) -> Accounts {
    let mut accounts = Accounts::new();
    for order in input.orders {
        let account = accounts.entry(order.customer).or_default();
        account.orders.push(order.id);
        account.total += order.lines.iter().map(|line| f64::from(line.quantity) * line.price).sum::<f64>();
        order.tags.into_iter().for_each(|tag| *account.tags.entry(tag).or_default() += 1);
    }
    accounts
}

#[derive(Deserialize, JsonSchema)]
pub struct Repeat {
    pub function: String,
    pub times: u32,
    #[serde(default)]
    pub url: String,
}
