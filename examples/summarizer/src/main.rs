mod rank;
mod sentences;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// The text to shorten.
    text: String,
    /// How many sentences to keep; 3 if left out.
    max_sentences: Option<NonZeroUsize>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// The chosen sentences, in the text's order.
    summary: String,
    sentences_kept: usize,
    sentences_total: usize,
}

/// Shortens a text to its most telling sentences.
#[garraia::plugin]
fn summarize(input: Input) -> Output {
    let all = sentences::split(&input.text);
    let chosen = rank::best(&all, input.max_sentences.map_or(3, NonZeroUsize::get));
    Output {
        summary: sentences::join(chosen.iter().map(|&index| all[index])),
        sentences_kept: chosen.len(),
        sentences_total: all.len(),
    }
}
