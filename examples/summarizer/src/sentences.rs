//! Finds where sentences end. Unicode's own rules end one at every line break and after "Dr.".

/// In characters. Without a bound, a text with no punctuation would be its own summary.
const LONGEST: usize = 1000;
/// These end a sentence only before a space, so that `3.14` and `a.com/?q` stay whole.
const SPACED_STOPS: &str = ".!?…";
/// Chinese and Japanese, Devanagari, Arabic and Urdu, Armenian, Ethiopic, Burmese and Khmer.
const OTHER_STOPS: &str = "。！？｡।॥؟۔։።፧။។";
const CLOSERS: &str = "\"')]”’»」』）";
/// What follows these belongs to the same sentence, even if it has a capital.
const ABBREVIATIONS: [&str; 22] = [
    "mr", "mrs", "ms", "dr", "dra", "prof", "sr", "sra", "srta", "st", "mt", "av", "gen", "gov", "sen", "rev", "capt",
    "vs", "cf", "bzw", "vgl", "डॉ",
];
const BEFORE_A_NUMBER: [&str; 24] = [
    "no", "nr", "fig", "vol", "pp", "ch", "sec", "art", "eq", "ca", "approx", "pág", "jan", "feb", "mar", "apr", "jun",
    "jul", "aug", "sep", "sept", "oct", "nov", "dec",
];

pub fn split(text: &str) -> Vec<&str> {
    let (mut sentences, mut rest) = (Vec::new(), text.trim());
    while !rest.is_empty() {
        let (sentence, after) = rest.split_at(first_end(rest));
        if sentence.contains(char::is_alphanumeric) {
            sentences.push(sentence.trim_end());
        }
        rest = after.trim_start();
    }
    sentences
}

/// On one line, with no space after a stop that is wide enough already.
pub fn join<'a>(sentences: impl Iterator<Item = &'a str>) -> String {
    let mut text = String::new();
    for word in sentences.flat_map(str::split_whitespace) {
        if !text.is_empty() && !text.ends_with(['。', '！', '？', '」', '』']) {
            text.push(' ');
        }
        text.push_str(word);
    }
    text
}

fn first_end(text: &str) -> usize {
    let mut word_start = 0;
    for (count, (at, character)) in text.char_indices().enumerate() {
        let after = &text[at + character.len_utf8()..];
        if count == LONGEST {
            return if word_start > at / 2 { word_start } else { at };
        } else if character == '\n' && starts_block(after) {
            return at;
        } else if character.is_whitespace() {
            word_start = text.len() - after.len();
        } else if is_stop(character) && !after.starts_with(is_stop) {
            let next = after.trim_start_matches(|c| CLOSERS.contains(c));
            let is_list_number = word_start == 0 && at <= 2 && text[..at].bytes().all(|byte| byte.is_ascii_digit());
            let goes_on = || {
                !next.starts_with(char::is_whitespace)
                    || character == '.' && (is_list_number || is_abbreviation(&text[word_start..at], next))
                    || (character != '.' || next.len() < after.len() || text[..at].ends_with('.')) && starts_small(next)
            };
            if OTHER_STOPS.contains(character) || !goes_on() {
                return text.len() - next.len();
            }
        }
    }
    text.len()
}

fn is_stop(character: char) -> bool {
    !character.is_alphanumeric() && (SPACED_STOPS.contains(character) || OTHER_STOPS.contains(character))
}

fn starts_small(text: &str) -> bool {
    text.trim_start().starts_with(char::is_lowercase)
}

/// Whether this line is blank, an item of a list or a heading.
fn starts_block(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '\t', '\r']);
    ["\n", "- ", "* ", "• ", "#"].iter().any(|mark| line.starts_with(mark))
}

fn is_abbreviation(word: &str, next: &str) -> bool {
    let word = word.trim_start_matches(|c: char| !c.is_alphanumeric());
    let is_letter = |part: &str| part.chars().count() == 1 && part.starts_with(char::is_alphabetic);
    let lower = word.to_lowercase();
    if ["etc", "inc", "ltd", "co", "jr", "al", "usw", "a.m", "p.m", "ph.d"].contains(&&*lower) {
        // These may also close a sentence.
        return starts_small(next);
    }
    word.split('.').all(is_letter)
        || ABBREVIATIONS.contains(&&*lower)
        || BEFORE_A_NUMBER.contains(&&*lower) && next.trim_start().starts_with(char::is_numeric)
}
