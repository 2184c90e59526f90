use std::fmt::Write;

use anyhow::Result;
use garraia::wire::HOST_MODULE;
use garraia_host::manifest::Permissions;
use garraia_host::module::Import;
use garraia_host::{Bundle, ToolDescription, text};
use serde_json::{Value, json};

use super::PluginArgument;
use crate::exit::Exit;
use crate::plugin::{Definition, Place, check};
use crate::project::Profile;
use crate::project::sizes::{self, Share};
use crate::ui;

/// Show a plugin's tools and schemas, its imports against its permissions, and its size by crate
#[derive(clap::Args)]
#[command(after_help = super::examples(&["inspect", "inspect greeter-0.1.0.tar.gz --json"]))]
pub struct Inspect {
    #[command(flatten)]
    plugin: PluginArgument,
    /// Print it all as one JSON object
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(self) -> Result<Exit> {
        let resolved = self.plugin.locate()?.resolve(&Profile::Release)?;
        let definition = &resolved.definition;
        let mut facts = json!({ "name": definition.name(), "version": definition.version(), "description": definition.description(), "tools": definition.tools() });
        let mut page =
            format!("{} {}\n{}\n\nTools\n", definition.name(), definition.version(), definition.description());
        definition.tools().iter().try_for_each(|tool| write_tool(&mut page, tool))?;
        match definition {
            Definition::Wasm(bundle) => {
                let named = if let Place::Crate(project) = &resolved.place {
                    Some(project.build_again(&Profile::Named)?)
                } else {
                    None
                };
                let shares = sizes::by_crate(named.as_ref().unwrap_or(bundle).wasm())?;
                let permissions = &bundle.manifest.permissions;
                let imports = bundle.info.imports.iter().map(|import| json!({ "module": import.module, "name": import.name, "permission": permission(import, permissions) }));
                facts["abi"] = json!(bundle.info.description.as_ref().map(|description| description.abi));
                facts["imports"] = imports.collect();
                facts["permissions"] = json!(permissions);
                facts["limits"] = json!(bundle.manifest.limits);
                facts["size_bytes"] = bundle.wasm().len().into();
                facts["size_by_crate"] = json!(shares);
                write_module(&mut page, bundle, &shares)?;
                check::warnings(bundle).iter().for_each(ui::warning);
            }
            Definition::Process(plugin) => {
                (facts["command"], facts["args"], facts["subagents"]) =
                    (json!(plugin.manifest.command), json!(plugin.manifest.args), json!(plugin.manifest.subagents));
                if !plugin.manifest.subagents.is_empty() {
                    writeln!(page, "\nSubagents\n  {}", ui::list(&plugin.manifest.subagents))?;
                }
                write!(
                    page,
                    "\nCommand, with no sandbox\n  {} {}\n",
                    plugin.manifest.command,
                    plugin.manifest.args.join(" ")
                )?;
            }
        }
        if self.json { ui::json(&facts) } else { ui::line(page.trim_end()) }.map(|()| Exit::Success)
    }
}

fn write_tool(page: &mut String, tool: &ToolDescription) -> std::fmt::Result {
    writeln!(page, "  {}", tool.name)?;
    tool.description.lines().try_for_each(|line| writeln!(page, "    {line}"))?;
    for (label, schema) in [("input", &tool.input_schema), ("output", &tool.output_schema)] {
        let Some(schema) = schema else { continue };
        writeln!(page, "    {label}: {}", type_of(schema))?;
        write_fields(page, schema, 6)?;
    }
    Ok(())
}

fn write_fields(page: &mut String, schema: &Value, indent: usize) -> std::fmt::Result {
    let schema = schema.get("items").unwrap_or(schema);
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let optional = if schema["required"].as_array().is_some_and(|required| required.contains(&json!(name))) {
            ""
        } else {
            "?"
        };
        let about =
            field["description"].as_str().map(|text| format!("  - {}", text.replace('\n', " "))).unwrap_or_default();
        writeln!(page, "{:indent$}{name}{optional}: {}{about}", "", type_of(field))?;
        write_fields(page, field, indent + 2)?;
    }
    Ok(())
}

fn type_of(schema: &Value) -> String {
    let either = |list: &Value, show: fn(&Value) -> String| {
        Some(list.as_array()?.iter().map(show).collect::<Vec<_>>().join(" | "))
    };
    let choices = schema.get("const").map(Value::to_string).or_else(|| either(&schema["enum"], Value::to_string));
    let choices = choices.or_else(|| ["oneOf", "anyOf"].iter().find_map(|key| either(&schema[key], type_of)));
    choices.or_else(|| either(&schema["type"], |kind| kind.as_str().unwrap_or_default().into())).unwrap_or_else(|| {
        match schema["type"].as_str() {
            Some("array") => format!("[{}]", type_of(&schema["items"])),
            kind => kind.unwrap_or("any").into(),
        }
    })
}

fn write_module(page: &mut String, bundle: &Bundle, shares: &[Share]) -> std::fmt::Result {
    if bundle.tools().is_empty() {
        page.push_str("  none by name: it is a plain program, which reads stdin\n");
    }
    page.push_str("\nImports\n");
    let permissions = &bundle.manifest.permissions;
    let (notable, plain): (Vec<_>, Vec<_>) = bundle
        .info
        .imports
        .iter()
        .partition(|import| import.module == HOST_MODULE || permission(import, permissions).is_some());
    for import in notable {
        writeln!(
            page,
            "  {:<42} {}",
            format!("{}::{}", import.module, import.name),
            permission(import, permissions).unwrap_or_else(|| "needs no permission".into())
        )?;
    }
    if !plain.is_empty() {
        writeln!(page, "  WASI, needing no permission: {}", ui::list(plain.iter().map(|import| &import.name)))?;
    }
    writeln!(page, "\nSize: {}\n  before compacting, by crate:", text::size(bundle.wasm().len() as u64))?;
    shares.iter().take(15).try_for_each(|share| writeln!(page, "  {:>10}  {}", text::size(share.bytes), share.name))
}

/// What the manifest grants for an import, if it needs anything.
fn permission(import: &Import, permissions: &Permissions) -> Option<String> {
    let (key, granted) = match &*import.name {
        "http_request" => ("network", ui::list(&permissions.network)),
        "read_file" | "path_open" => ("folders", ui::list(permissions.folders().keys())),
        "environ_get" => ("env_vars", ui::list(&permissions.env_vars)),
        _ => return None,
    };
    Some(format!("{key}: {}", if granted.is_empty() { "none granted" } else { &granted }))
}
