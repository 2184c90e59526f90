//! Parses a tool's input with serde_json, and adds two things that it lacks.
//!
//! A `&str` field accepts a string with escapes, which has no slice in the input to borrow; and an
//! error gives the path of the field. One layer does both, and allocates nothing for the path until
//! something fails: `serde_path_to_error` would pay for it at every key.

use std::cell::{Cell, RefCell};
use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use crate::{Error, Result};

/// No input at all reads as `{}`, so a tool whose fields all have defaults needs none.
pub fn parse<'de, T: Deserialize<'de>>(json: &'de str) -> Result<T> {
    let is_empty = json.trim_ascii_start().is_empty();
    let trail = Trail::default();
    let mut parser = serde_json::Deserializer::from_str(if is_empty { "{}" } else { json });
    T::deserialize(trail.over(&mut parser))
        .and_then(|value| parser.end().map(|()| value))
        .map_err(|error| explain(&error, &trail.path.borrow(), is_empty))
}

#[cold]
fn explain(error: &serde_json::Error, path: &str, is_empty: bool) -> Error {
    Error(match path.strip_prefix('.').unwrap_or(path) {
        _ if !error.is_data() => {
            format!(r#"the input is not valid JSON: {error}; send something like {{"field":"text"}}"#)
        }
        _ if is_empty => format!("invalid input: {error}; there was no input, which reads as {{}}"),
        "" => format!("invalid input: {error}"),
        path => format!("invalid input at `{path}`: {error}"),
    })
}

#[derive(Default)]
struct Trail<'de> {
    /// The last string read, which is the key once a key has been read.
    last_text: Cell<&'de str>,
    /// Built from the inside out while an error travels up.
    path: RefCell<String>,
}

impl<'de> Trail<'de> {
    fn over<T>(&self, inner: T) -> Layer<'_, 'de, T> {
        Layer { inner, trail: self, key: "", index: 0 }
    }

    #[cold]
    fn failed_in(&self, step: fmt::Arguments) {
        self.path.replace_with(|rest| format!("{step}{rest}"));
    }
}

/// Wraps each of serde's roles, so that it is still there at every depth.
struct Layer<'a, 'de, T> {
    inner: T,
    trail: &'a Trail<'de>,
    key: &'de str,
    index: usize,
}

macro_rules! forward_requests {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.inner.$method($($name,)* self.trail.over(visitor))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Layer<'_, 'de, D> {
    type Error = D::Error;

    forward_requests! {
        deserialize_any() deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_str() deserialize_bytes() deserialize_byte_buf() deserialize_option()
        deserialize_unit() deserialize_seq() deserialize_map() deserialize_identifier()
        deserialize_ignored_any()
        deserialize_tuple(length: usize)
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_string(Owned { visitor, trail: self.trail })
    }
}

macro_rules! forward_values {
    ($($method:ident($($type:ty)?))*) => {$(forward_values!(@one $method $(value: $type)?);)*};
    (@one $method:ident $($value:ident: $type:ty)?) => {
        #[inline]
        fn $method<E: serde::de::Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.inner.$method($($value)?)
        }
    };
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Layer<'_, 'de, V> {
    type Value = V::Value;

    forward_values! {
        visit_bool(bool) visit_i64(i64) visit_i128(i128) visit_u64(u64) visit_u128(u128) visit_f32(f32)
        visit_f64(f64) visit_string(String) visit_bytes(&[u8]) visit_borrowed_bytes(&'de [u8])
        visit_none() visit_unit()
    }

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<V::Value, E> {
        // The instance ends with the call, and takes this copy with it.
        self.visit_borrowed_str(text.to_owned().leak())
    }

    fn visit_borrowed_str<E: serde::de::Error>(self, text: &'de str) -> Result<V::Value, E> {
        self.trail.last_text.set(text);
        self.inner.visit_borrowed_str(text)
    }

    fn visit_some<D: Deserializer<'de>>(self, value: D) -> Result<V::Value, D::Error> {
        self.inner.visit_some(self.trail.over(value))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, value: D) -> Result<V::Value, D::Error> {
        self.inner.visit_newtype_struct(self.trail.over(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.inner.visit_seq(self.trail.over(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(self.trail.over(entries))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, variant: A) -> Result<V::Value, A::Error> {
        self.inner.visit_enum(self.trail.over(variant))
    }
}

/// Visits a string that its type copies anyway, so none is kept for it to borrow.
struct Owned<'a, 'de, V> {
    visitor: V,
    trail: &'a Trail<'de>,
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Owned<'_, 'de, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.visitor.expecting(f)
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<V::Value, E> {
        self.visitor.visit_str(text)
    }

    fn visit_borrowed_str<E: serde::de::Error>(self, text: &'de str) -> Result<V::Value, E> {
        self.trail.over(self.visitor).visit_borrowed_str(text)
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Layer<'_, 'de, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(self.trail.over(value))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Layer<'_, 'de, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        let index = self.index;
        self.index += 1;
        let item = self.inner.next_element_seed(self.trail.over(seed));
        item.inspect_err(|_| self.trail.failed_in(format_args!("[{index}]")))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Layer<'_, 'de, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        // Stays for a key that is not read as text, such as a number.
        self.trail.last_text.set("?");
        let key = self.inner.next_key_seed(self.trail.over(seed));
        self.key = self.trail.last_text.get();
        key
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        let value = self.inner.next_value_seed(self.trail.over(seed));
        value.inspect_err(|_| self.trail.failed_in(format_args!(".{}", self.key)))
    }
}

impl<'a, 'de, A: EnumAccess<'de>> EnumAccess<'de> for Layer<'a, 'de, A> {
    type Error = A::Error;
    type Variant = Layer<'a, 'de, A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant), A::Error> {
        let (name, content) = self.inner.variant_seed(self.trail.over(seed))?;
        Ok((name, Layer { key: self.trail.last_text.get(), ..self.trail.over(content) }))
    }
}

impl<'de, A: VariantAccess<'de>> Layer<'_, 'de, A> {
    fn in_variant<T>(self, read: impl FnOnce(A) -> Result<T, A::Error>) -> Result<T, A::Error> {
        read(self.inner).inspect_err(|_| self.trail.failed_in(format_args!(".{}", self.key)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Layer<'_, 'de, A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.in_variant(A::unit_variant)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        let seed = self.trail.over(seed);
        self.in_variant(|content| content.newtype_variant_seed(seed))
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, A::Error> {
        let visitor = self.trail.over(visitor);
        self.in_variant(|content| content.tuple_variant(length, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        let visitor = self.trail.over(visitor);
        self.in_variant(|content| content.struct_variant(fields, visitor))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde::Deserialize;
    use serde_json::json;

    use super::parse;

    #[derive(Debug, Deserialize, PartialEq)]
    struct Order {
        items: Vec<Item>,
        notes: BTreeMap<String, Option<u8>>,
    }

    #[derive(Debug, Deserialize, PartialEq)]
    enum Item {
        Named(String),
        Sized { width: u8 },
    }

    #[derive(Deserialize)]
    struct Borrowed<'a> {
        text: &'a str,
        #[serde(borrow, flatten)]
        rest: BTreeMap<&'a str, Vec<&'a str>>,
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_string_can_be_borrowed(text in "(?s).*", key in "k(?s).*") {
            let json = json!({ "text": text, &key: [text] }).to_string();
            let input: Borrowed = parse(&json).unwrap();
            prop_assert_eq!(input.text, &text);
            prop_assert_eq!(&input.rest[&*key], &[&*text]);
        }

        #[test]
        fn values_and_paths_agree_with_serde_path_to_error(widths in prop::collection::vec(0..300, 0..4), note in 0..300, key in "[a-z]{1,4}") {
            let items: Vec<_> = widths.iter().flat_map(|width| [json!({ "Named": "a\n" }), json!({ "Sized": { "width": width } })]).collect();
            let json = json!({ "items": items, "notes": { key: note } }).to_string();
            match serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json)) {
                Ok(order) => prop_assert_eq!(parse::<Order>(&json), Ok(order)),
                Err(error) => prop_assert_eq!(parse::<Order>(&json).unwrap_err().0, format!("invalid input at `{}`: {}", error.path(), error.inner())),
            }
        }
    }

    #[test]
    fn text_after_the_value_is_refused() {
        assert!(parse::<u8>("1 2").unwrap_err().0.starts_with("the input is not valid JSON: trailing characters"));
    }

    #[test]
    fn no_input_names_the_missing_field() {
        assert!(parse::<Order>(" \n").unwrap_err().0.contains("missing field `items`"));
        assert!(parse::<u8>("").unwrap_err().0.ends_with("there was no input, which reads as {}"));
    }
}
