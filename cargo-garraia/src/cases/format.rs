//! What a file of cases may say. Any other key is an error.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use garraia_host::Outcome;
use garraia_host::text::Source;
use serde::Deserialize;
use serde_json::Value;

use super::http::Mock;
use super::json::Json;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    case: Vec<toml::Spanned<Case>>,
}

#[derive(Default)]
pub struct Case {
    pub name: String,
    pub config: BTreeMap<String, Json>,
    pub env: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, String>,
    pub files: BTreeMap<String, String>,
    pub state: BTreeMap<String, Json>,
    pub seed: u64,
    /// Those of every step, in order.
    pub http: Vec<Mock>,
    pub steps: Vec<Step>,
    /// Whether the steps are `[[case.step]]` tables, or the case is its own one step.
    pub has_step_tables: bool,
}

/// Serde cannot both flatten a struct and refuse unknown keys, so a case repeats a step's fields.
macro_rules! with_step_fields {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident { $($(#[$field_attribute:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$attribute])*
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        $visibility struct $name {
            $($(#[$field_attribute])* $field: $type,)*
            pub tool: Option<String>,
            #[serde(default)]
            pub args: Vec<String>,
            pub input: Option<Json>,
            pub input_text: Option<String>,
            pub input_file: Option<PathBuf>,
            #[serde(default)]
            http: Vec<Mock>,
            #[serde(default)]
            pub expect: Expect,
            #[serde(default)]
            pub budget: Budget,
        }
    };
}

with_step_fields! {
    #[derive(Default, PartialEq)]
    pub struct Step {}
}

with_step_fields! {
    struct Written {
        name: String,
        #[serde(default)] config: BTreeMap<String, Json>,
        #[serde(default)] env: BTreeMap<String, String>,
        #[serde(default)] secrets: BTreeMap<String, String>,
        #[serde(default)] files: BTreeMap<String, String>,
        #[serde(default)] state: BTreeMap<String, Json>,
        #[serde(default)] seed: u64,
        #[serde(default)] step: Vec<Step>,
    }
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    pub outcome: Option<Outcome>,
    pub exit_code: Option<i32>,
    pub output: Option<Json>,
    pub output_includes: Option<Json>,
    pub stdout: Option<String>,
    pub stdout_contains: Option<String>,
    pub error: Option<String>,
    pub messages: Option<Vec<Json>>,
    pub logs: Option<Vec<Json>>,
    pub requests: Option<Vec<Json>>,
    pub state: Option<Json>,
    pub state_includes: Option<Json>,
    pub files: BTreeMap<String, String>,
}

impl Expect {
    pub fn reads_state(&self) -> bool {
        self.state.is_some() || self.state_includes.is_some()
    }
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub fuel: Option<u64>,
    pub memory_mb: Option<f64>,
}

impl Case {
    /// A budget or a limit means something only on the build that ships.
    pub fn needs_shipping_build(&self) -> bool {
        self.steps
            .iter()
            .any(|step| step.budget != Budget::default() || step.expect.outcome.is_some_and(Outcome::was_stopped))
    }

    pub fn counts_fuel(&self) -> bool {
        self.steps.iter().any(|step| step.budget.fuel.is_some())
    }

    pub fn single(step: Step) -> Self {
        Self { steps: vec![step], ..Self::default() }
    }
}

impl Step {
    pub fn calling(tool: &str, input: Value) -> Self {
        Self { tool: Some(tool.into()), input: Some(Json(input)), ..Self::default() }
    }
}

impl<'de> Deserialize<'de> for Case {
    fn deserialize<D: serde::Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
        Written::deserialize(table)?.check().map_err(serde::de::Error::custom)
    }
}

impl Written {
    fn check(self) -> Result<Case> {
        let Self {
            name,
            config,
            env,
            secrets,
            files,
            state,
            seed,
            step: mut steps,
            tool,
            args,
            input,
            input_text,
            input_file,
            mut http,
            expect,
            budget,
        } = self;
        let mut own = Step { tool, args, input, input_text, input_file, http: Vec::new(), expect, budget };
        let has_step_tables = !steps.is_empty();
        if has_step_tables {
            let tool = own.tool.take();
            ensure!(
                own == Step::default(),
                "`{name}` has steps, so its input, `expect` and `budget` belong in them: move them under a [[case.step]]"
            );
            steps.iter_mut().filter(|step| step.tool.is_none()).for_each(|step| step.tool = tool.clone());
        } else {
            steps.push(own);
        }
        for step in &mut steps {
            http.append(&mut step.http);
            let inputs = [step.input.is_some(), step.input_text.is_some(), step.input_file.is_some()];
            ensure!(
                inputs.iter().filter(|given| **given).count() <= 1,
                "`{name}` has more than one of `input`, `input_text` and `input_file`: keep one"
            );
            let expect = &step.expect;
            let is_empty_table = |part: &Option<Json>| {
                part.as_ref().is_some_and(|part| part.0.as_object().is_some_and(serde_json::Map::is_empty))
            };
            let empty_text = [&expect.error, &expect.stdout_contains].iter().any(|text| text.as_deref() == Some(""));
            ensure!(
                !empty_text && !is_empty_table(&expect.output_includes) && !is_empty_table(&expect.state_includes),
                "`{name}` expects an empty part, which anything has: fill it in, or remove it"
            );
            ensure!(
                [&expect.state, &expect.state_includes].into_iter().flatten().all(|state| state.0.is_object()),
                "`{name}` expects state that is not a table: write it as {{ key = value }}"
            );
            ensure!(step.budget.memory_mb.is_none_or(f64::is_finite), "`{name}` has a memory budget that is no number");
        }
        Ok(Case { name, config, env, secrets, files, state, seed, http, steps, has_step_tables })
    }
}

/// Each case with its line.
pub fn parse(source: &Source) -> Result<Vec<(usize, Case)>> {
    let (path, text) = (source.path.display(), source.text.replace("\r\n", "\n"));
    let File { case: cases } = source.parse_toml().map_err(|error| anyhow!("{error}{}", json_habit(&text)))?;
    ensure!(!cases.is_empty(), "{path} has no [[case]]: add one, or move the file to a subfolder");
    let mut names = BTreeSet::new();
    for Case { name, .. } in cases.iter().map(toml::Spanned::get_ref) {
        ensure!(names.insert(name), "{path} has two cases named `{name}`: rename one");
    }
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line = |offset| 1 + line_ends.partition_point(|end| *end < offset);
    Ok(cases.into_iter().map(|case| (line(case.span().start), case.into_inner())).collect())
}

/// Advice for a syntax error that comes from writing JSON where TOML goes.
fn json_habit(text: &str) -> &'static str {
    let at = toml::de::DeTable::parse(text).err().and_then(|error| error.span());
    match at.and_then(|span| text.get(span.start..)).unwrap_or_default() {
        rest if rest.starts_with("null") => "\nTOML has no null: write { \"$json\" = \"null\" }",
        rest if rest.starts_with(':') => "\nTOML has `=` where JSON has `:`; to paste JSON, write { \"$json\" = '…' }",
        _ => "",
    }
}
