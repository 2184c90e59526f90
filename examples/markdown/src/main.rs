use pulldown_cmark::{CowStr, Event, HeadingLevel, Options, Parser, Tag, TagEnd, html};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
struct Input<'a> {
    /// CommonMark, with tables, task lists, footnotes and strikethrough.
    markdown: &'a str,
    /// Keep raw HTML and every kind of link. Leave it off for text that others wrote.
    #[serde(default)]
    trusted: bool,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    html: String,
    /// The text of the first top-level heading.
    title: Option<String>,
}

/// Turns Markdown into HTML that is safe to put in a page.
#[garraia::plugin]
fn to_html(input: Input) -> Output {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_FOOTNOTES | Options::ENABLE_STRIKETHROUGH;
    let events = Parser::new_ext(input.markdown.trim_start_matches('\u{feff}'), options);
    let events: Vec<_> = events.map(|event| if input.trusted { event } else { defused(event) }).collect();
    let mut output = Output { html: String::new(), title: title(&events) };
    html::push_html(&mut output.html, events.into_iter());
    output
}

fn defused(mut event: Event) -> Event {
    match event {
        Event::Html(raw) | Event::InlineHtml(raw) => return Event::Text(raw),
        Event::Start(Tag::Link { ref mut dest_url, .. } | Tag::Image { ref mut dest_url, .. })
            if !is_safe(dest_url) =>
        {
            *dest_url = CowStr::Borrowed("")
        }
        _ => {}
    }
    event
}

/// A relative address, or one whose scheme runs no code.
fn is_safe(url: &str) -> bool {
    let scheme = url.split(['/', '?', '#']).next().and_then(|start| start.split_once(':'));
    scheme.is_none_or(|(scheme, _)| ["http", "https", "mailto", "tel"].contains(&&*scheme.to_ascii_lowercase()))
}

fn title(events: &[Event]) -> Option<String> {
    let start =
        events.iter().position(|event| matches!(event, Event::Start(Tag::Heading { level: HeadingLevel::H1, .. })))?;
    let heading = events[start..].iter().take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))));
    let text = heading.filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(&**text),
        Event::SoftBreak => Some(" "),
        _ => None,
    });
    Some(text.collect())
}
