//! A syntax tree has no place for ordinary comments or blank lines, so they cross it disguised as doc comments.

use garraia::{Result, bail};
use rustc_lexer::TokenKind;

use crate::line_at;

const MARK: &str = "formatter-disguise:";

#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Comments,
    CommentsAndBlankLines,
}

struct Token<'a> {
    kind: TokenKind,
    at: usize,
    text: &'a str,
}

impl Token<'_> {
    fn is_plain_comment(&self) -> bool {
        let starts = |marks: &[&str]| marks.iter().any(|mark| self.text.starts_with(mark));
        matches!(self.kind, TokenKind::LineComment | TokenKind::BlockComment { .. })
            && (!starts(&["///", "//!", "/**", "/*!"]) || starts(&["////", "/***", "/**/"]))
    }
}

pub fn format(code: &str) -> Result<String> {
    parse(code).map_err(|(line, error)| format!("this is not a Rust file: {error} at line {line}"))?;
    // A licence often stands before `//!` or `#![…]`, where no doc comment may.
    let first = tokens(code).find(|token| token.kind != TokenKind::Whitespace && !token.is_plain_comment());
    let (header, body) = code.split_at(first.map_or(code.len(), |token| token.at));
    match reprint(body, Keep::CommentsAndBlankLines).or_else(|_| reprint(body, Keep::Comments)) {
        Ok(formatted) => {
            // prettyplease has been seen to drop the last item of a `thread_local!`.
            let mut kept = words(&formatted);
            if let Some(lost) = words(code).find(|word| !kept.any(|other| other.text == word.text)) {
                bail!(
                    "prettyplease would lose code at or before line {}: use rustfmt for this file",
                    line_at(code, lost.at)
                );
            }
            Ok(header.trim_start().to_owned() + &formatted)
        }
        Err(line) => bail!(
            "the comment at line {} would be lost: make it a `//` line of its own, before an item, a statement, a field or an arm",
            line + header.matches('\n').count()
        ),
    }
}

fn parse(code: &str) -> Result<syn::File, (usize, syn::Error)> {
    syn::parse_file(code).map_err(|error| (error.span().start().line, error))
}

/// The error is the line of a comment that did not get through.
fn reprint(code: &str, keep: Keep) -> Result<String, usize> {
    let blame = |line: usize| {
        let before = code.split_inclusive('\n').take(line).map(str::len).sum();
        comments(code)
            .take_while(|comment| comment.at < before)
            .last()
            .map_or(line, |comment| line_at(code, comment.at))
    };
    let tree = parse(&disguise(code, keep)?).map_err(|(line, _)| blame(line))?;
    let formatted = undisguise(&prettyplease::unparse(&tree));
    let mut kept = comments(&formatted).map(|comment| comment.text.trim_end());
    let lost = comments(code).find(move |comment| kept.next() != Some(comment.text.trim_end()));
    match lost {
        Some(lost) => Err(line_at(code, lost.at)),
        None if formatted.matches(MARK).count() > code.matches(MARK).count() => Err(1),
        None => Ok(formatted),
    }
}

/// Every line keeps its number.
fn disguise(code: &str, keep: Keep) -> Result<String, usize> {
    let mut disguised = String::new();
    for token in tokens(code) {
        let (before, after) = (&code[..token.at], &code[token.at + token.text.len()..]);
        if token.is_plain_comment() {
            if token.kind != TokenKind::LineComment || !before.trim_end_matches([' ', '\t']).ends_with('\n') {
                return Err(line_at(code, token.at));
            }
            disguised += &format!("///{MARK}{}", token.text);
        } else if keep == Keep::CommentsAndBlankLines
            && token.kind == TokenKind::Whitespace
            && token.text.matches('\n').count() > 1
            && before.ends_with([';', '}'])
            && !after.is_empty()
            && !after.starts_with('}')
        {
            disguised += &token.text.replacen('\n', &format!("///{MARK}\n"), 1);
        } else {
            disguised += token.text;
        }
    }
    Ok(disguised)
}

fn undisguise(code: &str) -> String {
    let mut plain = String::new();
    for token in tokens(code) {
        match token.text.strip_prefix("///").and_then(|doc| doc.strip_prefix(MARK)) {
            Some("") => plain.truncate(plain.trim_end_matches(' ').len()),
            comment => plain += comment.unwrap_or(token.text),
        }
    }
    plain
}

/// Names and literals, except those of `#[doc = "…"]`, which is printed as `///`.
fn words(code: &str) -> impl Iterator<Item = Token<'_>> {
    tokens(code).filter(|token| match token.kind {
        TokenKind::Ident | TokenKind::RawIdent | TokenKind::Lifetime { .. } => token.text != "doc",
        TokenKind::Literal { .. } => !code[..token.at].trim_end_matches([' ', '=']).ends_with("[doc"),
        _ => false,
    })
}

fn comments(code: &str) -> impl Iterator<Item = Token<'_>> {
    tokens(code).filter(Token::is_plain_comment)
}

fn tokens(code: &str) -> impl Iterator<Item = Token<'_>> {
    rustc_lexer::tokenize(code).scan(0, |end, token| {
        let at = std::mem::replace(end, *end + token.len);
        Some(Token { kind: token.kind, at, text: &code[at..*end] })
    })
}
