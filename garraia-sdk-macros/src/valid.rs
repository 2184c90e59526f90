//! The mistakes that an author can make, each with its fix.

use syn::ext::IdentExt;
use syn::{Attribute, Error, FnArg, GenericParam, ItemFn, Meta, Result, ReturnType, Safety, Signature, Type};

use crate::model::Marker;

pub const WRONG_ITEM: &str = "`#[garraia::plugin]` goes on a function, or on a module of `#[garraia::tool]` functions";

pub fn outside_module(marker: Marker) -> String {
    format!(
        "`#[garraia::{}]` goes on a function directly inside a `#[garraia::plugin]` module: \
         move it into `#[garraia::plugin] mod name {{ … }}`",
        marker.name()
    )
}

pub fn no_arguments(name: &str) -> String {
    format!("`#[garraia::{name}]` takes no arguments: remove them; the function's name and doc comment describe it")
}

pub fn sole_marker(markers: &[(Marker, Attribute)]) -> Result<Option<Marker>> {
    match markers {
        [] => Ok(None),
        [(marker, attribute)] => match &attribute.meta {
            Meta::Path(_) => Ok(Some(*marker)),
            other => Err(Error::new_spanned(other, no_arguments(marker.name()))),
        },
        [_, (_, second), ..] => {
            Err(Error::new_spanned(second, "a function is one tool or the init function: remove this attribute"))
        }
    }
}

pub fn tool(signature: &Signature) -> Result<()> {
    let name = &signature.ident;
    if !name.unraw().to_string().is_ascii() {
        return Err(Error::new_spanned(name, "agents only accept ASCII in a tool's name: rename the function"));
    }
    callable(signature)
}

pub fn init(function: &ItemFn, earlier: Option<&ItemFn>) -> Result<()> {
    let signature = &function.sig;
    if let Some(earlier) = earlier {
        let message = format!("a plugin has one init function: call this one from `{}`", earlier.sig.ident);
        return Err(Error::new_spanned(&signature.ident, message));
    }
    if !signature.inputs.is_empty() {
        return Err(Error::new_spanned(
            &signature.inputs,
            "the init function runs at build time, with no input: remove its parameters",
        ));
    }
    if let ReturnType::Type(_, output) = &signature.output
        && let Type::Path(path) = &**output
        && path.path.segments.last().is_some_and(|last| last.ident == "Result")
    {
        return Err(Error::new_spanned(
            output,
            "the init function returns its value, not a `Result`: use `expect`, which fails the build with your message",
        ));
    }
    callable(signature)
}

pub fn too_many_parameters(signature: &Signature, has_init: bool) -> Error {
    let inputs = &signature.inputs;
    if has_init && inputs.len() == 2 {
        return Error::new_spanned(
            &inputs[0],
            "of two parameters, the first is the init value: take it as `&T`, or gather the inputs in one struct",
        );
    }
    Error::new_spanned(
        &inputs[inputs.len() - 1],
        "a tool takes one input: gather the parameters in a struct with `#[derive(Deserialize, JsonSchema)]`",
    )
}

fn callable(signature: &Signature) -> Result<()> {
    const CONCRETE: &str = "a plugin's function cannot be generic, since its schema is fixed: name a concrete type";
    if signature.ident == "main" {
        return Err(Error::new_spanned(
            &signature.ident,
            "`#[garraia::plugin]` writes `main` for you: name this function after what it does",
        ));
    }
    if let Some(keyword) = &signature.asyncness {
        return Err(Error::new_spanned(
            keyword,
            "a plugin's function cannot be `async`: remove it; host calls simply block",
        ));
    }
    if let Safety::Unsafe(keyword) = &signature.safety {
        return Err(Error::new_spanned(
            keyword,
            "a plugin's function cannot be `unsafe`: use an `unsafe` block inside it",
        ));
    }
    let mut generics = signature.generics.params.iter();
    if let Some(generic) = generics.find(|generic| !matches!(generic, GenericParam::Lifetime(_))) {
        return Err(Error::new_spanned(generic, CONCRETE));
    }
    for parameter in &signature.inputs {
        let FnArg::Typed(typed) = parameter else {
            return Err(Error::new_spanned(parameter, "a tool is a free function: remove `self`"));
        };
        match &*typed.ty {
            Type::ImplTrait(_) => return Err(Error::new_spanned(&typed.ty, CONCRETE)),
            Type::Reference(reference) if reference.mutability.is_some() => {
                return Err(Error::new_spanned(
                    reference,
                    "changes would be lost when the call ends: remove `mut`, and keep what must last in `garraia::state`",
                ));
            }
            _ => {}
        }
    }
    Ok(())
}
