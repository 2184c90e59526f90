//! What the author wrote, read into the few facts that the expansion needs.

use proc_macro2::{Ident, Span};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, FnArg, Item, ItemFn, ItemMod, Meta, Result, ReturnType, Type};

use crate::valid;

#[derive(Clone, Copy, PartialEq)]
pub enum Marker {
    Tool,
    Init,
}

impl Marker {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Init => "init",
        }
    }

    fn of(attribute: &Attribute) -> Option<Self> {
        let path: Vec<_> = attribute.path().segments.iter().map(|segment| &segment.ident).collect();
        let name = match path[..] {
            [name] => name,
            [library, name] if library == "garraia" => name,
            _ => return None,
        };
        [Self::Tool, Self::Init].into_iter().find(|marker| name == marker.name())
    }
}

pub struct Plugin {
    pub tools: Vec<Tool>,
    pub init: Option<Ident>,
}

pub struct Tool {
    pub name: String,
    pub function: Ident,
    pub docs: Vec<Expr>,
    /// Where each type is written, so that an unmet bound is reported there.
    pub init_value: Option<Span>,
    pub input: Option<Span>,
    pub output: Span,
}

impl Plugin {
    /// Takes the markers out of `item` even on failure, or each would add an error of its own.
    pub fn read(item: &mut Item) -> Result<Self> {
        match item {
            Item::Fn(function) => {
                if let Some((marker, attribute)) = take_markers(function).first() {
                    return Err(Error::new_spanned(attribute, valid::outside_module(*marker)));
                }
                let tool = Tool::read(function, None)?;
                Ok(Self { tools: vec![tool], init: None })
            }
            Item::Mod(module) => Self::read_module(module),
            other => Err(Error::new_spanned(other, valid::WRONG_ITEM)),
        }
    }

    fn read_module(module: &mut ItemMod) -> Result<Self> {
        let name = &module.ident;
        let mut marked = Vec::new();
        for item in module.content.iter_mut().flat_map(|(_, items)| items) {
            let Item::Fn(function) = item else { continue };
            marked.push((take_markers(function), &*function));
        }

        let (mut tools, mut init) = (Vec::new(), None);
        for (markers, function) in marked {
            match valid::sole_marker(&markers)? {
                Some(Marker::Tool) => tools.push(function),
                Some(Marker::Init) => {
                    valid::init(function, init)?;
                    init = Some(function);
                }
                None => {}
            }
        }
        if tools.is_empty() {
            return Err(Error::new_spanned(
                name,
                "this plugin has no tools: put `#[garraia::tool]` on a function of the module",
            ));
        }

        let tools = tools.into_iter().map(|function| Tool::read(function, init));
        Ok(Self { tools: tools.collect::<Result<_>>()?, init: init.map(|init| init.sig.ident.clone()) })
    }
}

impl Tool {
    fn read(function: &ItemFn, init: Option<&ItemFn>) -> Result<Self> {
        let signature = &function.sig;
        valid::tool(signature)?;
        let parameters: Vec<&Type> = (signature.inputs.iter())
            .filter_map(|parameter| match parameter {
                FnArg::Typed(typed) => Some(&*typed.ty),
                FnArg::Receiver(_) => None,
            })
            .collect();
        let (init_value, input) = match (&parameters[..], init) {
            ([], _) => (None, None),
            ([only], Some(init)) if borrows_result_of(only, init) => (Some(only), None),
            ([input], _) => (None, Some(input)),
            ([value @ Type::Reference(_), input], Some(_)) => (Some(value), Some(input)),
            _ => return Err(valid::too_many_parameters(signature, init.is_some())),
        };
        let docs = function.attrs.iter().filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(pair) if pair.path.is_ident("doc") => Some(pair.value.clone()),
            _ => None,
        });
        Ok(Self {
            name: signature.ident.unraw().to_string(),
            function: signature.ident.clone(),
            docs: docs.collect(),
            init_value: init_value.map(Spanned::span),
            input: input.map(Spanned::span),
            output: match &signature.output {
                ReturnType::Type(_, output) => output.span(),
                ReturnType::Default => signature.ident.span(),
            },
        })
    }
}

/// A lone parameter is the init value, unless it is one of the references that JSON can fill.
fn borrows_result_of(parameter: &Type, init: &ItemFn) -> bool {
    let (Type::Reference(reference), ReturnType::Type(..)) = (parameter, &init.sig.output) else {
        return false;
    };
    reference.elem.to_token_stream().to_string() != quote!(str).to_string()
}

fn take_markers(function: &mut ItemFn) -> Vec<(Marker, Attribute)> {
    let mut markers = Vec::new();
    function.attrs.retain(|attribute| {
        let marker = Marker::of(attribute);
        markers.extend(marker.map(|marker| (marker, attribute.clone())));
        marker.is_none()
    });
    markers
}
