//! The code that the macros generate.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Error, Item, parse_quote};

use crate::model::{Marker, Plugin, Tool};
use crate::valid;

pub fn plugin(arguments: TokenStream, tokens: TokenStream) -> TokenStream {
    let Ok(mut item) = syn::parse2::<Item>(tokens.clone()) else {
        // The compiler explains a syntax error better than we can.
        return quote!(#tokens fn main() {});
    };
    let plugin = Plugin::read(&mut item).and_then(|plugin| {
        if arguments.is_empty() {
            Ok(plugin)
        } else {
            Err(Error::new_spanned(arguments, valid::no_arguments("plugin")))
        }
    });
    match (plugin, &mut item) {
        (Ok(plugin), Item::Mod(module)) => {
            // The entry points live in the module, where its private types can be named.
            let entry = entry_points(&plugin);
            let (_, items) = module.content.get_or_insert_default();
            items.push(parse_quote!(#[doc(hidden)] pub(super) fn __garraia_main() { #entry }));
            let name = &module.ident;
            quote!(#module fn main() { #name::__garraia_main() })
        }
        (Ok(plugin), _) => {
            let entry = entry_points(&plugin);
            quote!(#item fn main() { #entry })
        }
        (Err(error), _) => {
            let has_main = matches!(&item, Item::Fn(function) if function.sig.ident == "main");
            let item = (!has_main).then_some(item).into_iter();
            let error = error.into_compile_error();
            quote!(#error #(#[allow(unused)] #item)* fn main() {})
        }
    }
}

/// A marker expands on its own only where no `#[garraia::plugin]` has taken it.
pub fn stray(marker: Marker, item: TokenStream) -> TokenStream {
    let error = Error::new(Span::call_site(), valid::outside_module(marker)).into_compile_error();
    quote!(#error #[allow(unused)] #item)
}

fn entry_points(plugin: &Plugin) -> TokenStream {
    // Names are ASCII identifiers, so they need no escaping.
    let names: Vec<_> = plugin.tools.iter().map(|tool| format!(r#"{{"name":"{}"}}"#, tool.name)).collect();
    let names = names.join(",");
    let init = plugin.init.as_ref().map(|path| quote!(::garraia::__init!(#path);));
    let run_init = plugin.init.as_ref().map(|path| quote!(::garraia::__private::init_value(#path);));
    let runners = plugin.tools.iter().map(|tool| runner(tool, plugin));
    let descriptions = plugin.tools.iter().map(|tool| description(tool, plugin));
    let serve = if plugin.tools.len() == 1 { quote!(serve_one) } else { quote!(serve_many) };
    quote! {
        #[allow(unused_imports)]
        use ::garraia::__private::{Fallible as _, Infallible as _};
        ::garraia::__mark_module!(#names);
        ::garraia::__describe!(#(#descriptions),*);
        #init
        ::garraia::__private::start(::core::option_env!("GARRAIA_FOLDERS"));
        #run_init
        ::garraia::__private::#serve([#(#runners),*]);
    }
}

fn runner(tool: &Tool, plugin: &Plugin) -> TokenStream {
    let name = &tool.name;
    let [json, reply] = ["json", "reply"].map(local);
    let input = tool.input.map(|span| quote_spanned!(span=> ::garraia::__private::read_input(#json)?));
    let call = call(tool, plugin, input);
    let write = quote_spanned!(tool.output=> ::garraia::__private::write_output(#call?, #reply));
    quote!(::garraia::__private::Tool { name: #name, run: |#json, #reply| { let _ = #json; #write } })
}

/// The closure is never run: it lets the compiler infer the types, lifetimes and aliases included.
fn description(tool: &Tool, plugin: &Plugin) -> TokenStream {
    let (name, docs) = (&tool.name, &tool.docs);
    let input = local("input");
    let call = call(tool, plugin, tool.input.map(|_| quote!(#input)));
    let parameter = if tool.input.is_some() { quote!(#input) } else { quote!(_: ::garraia::__private::NoInput) };
    quote!(::garraia::__private::describe(#name, &[#(#docs),*], |#parameter| #call))
}

/// Calls the tool, and gives what it returns as a `garraia::Result`.
fn call(tool: &Tool, plugin: &Plugin, input: Option<TokenStream>) -> TokenStream {
    let (path, returned) = (&tool.function, Ident::new("returned", tool.output));
    let init_value = tool
        .init_value
        .zip(plugin.init.as_ref())
        .map(|(span, init)| quote_spanned!(span=> ::garraia::__private::init_value(#init),));
    quote_spanned!(tool.output=> match #path(#init_value #input) {
        #returned => (&#returned).garraia_return_kind().into_result(#returned),
    })
}

/// A variable that cannot shadow a tool of the same name.
fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}
