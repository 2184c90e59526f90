//! The attribute macros of `garraia-sdk`. Use them through that crate, as `#[garraia::plugin]`.

mod expand;
mod model;
mod valid;

use proc_macro::TokenStream;

/// Makes a function, or a module of [`macro@tool`] functions, the plugin.
///
/// It goes in `src/main.rs`, and writes `fn main` for you. A tool takes one input or none, and
/// returns a value or a `Result`. Its name and doc comment are what an agent sees.
#[proc_macro_attribute]
pub fn plugin(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::plugin(arguments.into(), item.into()).into()
}

/// Marks a function of a [`macro@plugin`] module as a tool.
#[proc_macro_attribute]
pub fn tool(_: TokenStream, item: TokenStream) -> TokenStream {
    expand::stray(model::Marker::Tool, item.into()).into()
}

/// Marks the function of a [`macro@plugin`] module that runs once, at build time.
///
/// The memory that it leaves is saved into the module. A tool takes `&T` as its first parameter
/// to get the `T` that it returned. It runs with no permissions, a fixed clock and fixed randomness.
#[proc_macro_attribute]
pub fn init(_: TokenStream, item: TokenStream) -> TokenStream {
    expand::stray(model::Marker::Init, item.into()).into()
}

/// Expands to this crate's files, as `(path, text)`: a macro crate can export nothing but macros.
#[cfg(feature = "source")]
#[doc(hidden)]
#[proc_macro]
pub fn source_files(_: TokenStream) -> TokenStream {
    macro_rules! files {
        ($($path:literal),*) => { [$(($path, include_str!(concat!("../", $path)))),*] };
    }
    let files = files!["Cargo.toml", "src/lib.rs", "src/expand.rs", "src/model.rs", "src/valid.rs"]
        .map(|(path, text)| quote::quote!((#path, #text)));
    quote::quote!([#(#files),*]).into()
}
