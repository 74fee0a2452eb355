//! The schema as JSON Schema (draft 7, which TOML editors understand).

use serde_json::{Map, Value as Json, json};

use crate::Schema;
use crate::language::Definitions;
use crate::schema::{Bound, Key, Rivals, Table, Variant};

const MODEL: &str = "What to simulate.";

/// The JSON Schema of a config whose key `model` picks one of `models`, each a name with its whole schema.
pub fn json_schema<'a>(models: impl IntoIterator<Item = (&'a str, Schema)>) -> Json {
    let mut writer = Writer::default();
    let (mut names, mut cases) = (Vec::new(), Vec::new());
    for (name, schema) in models {
        let mut case = writer.schema(&Schema::merge([Definitions::schema(), schema]));
        case["properties"]["model"] = json!({ "type": "string", "description": MODEL });
        let condition = json!({ "properties": { "model": { "pattern": any_case([name]) } }, "required": ["model"] });
        cases.push(json!({ "if": condition, "then": case }));
        names.push(name);
    }
    let model = json!([{ "enum": names }, { "type": "string", "pattern": any_case(names.iter().copied()) }]);
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A scenario for sim",
        "type": "object",
        "properties": { "model": { "description": MODEL, "anyOf": model } },
        "required": ["model"],
        "allOf": cases,
        "definitions": writer.definitions,
    })
}

#[derive(Default)]
struct Writer {
    /// The types that contain themselves, in the order of `definitions`.
    deferred: Vec<&'static str>,
    definitions: Map<String, Json>,
}

impl Writer {
    fn schema(&mut self, schema: &Schema) -> Json {
        match schema {
            Schema::Number(bound) => number("number", *bound),
            Schema::Integer(bound) => number("integer", *bound),
            Schema::Formula => number("number", Bound::Any),
            Schema::Bool => json!({ "type": "boolean" }),
            Schema::Text | Schema::Path => json!({ "type": "string" }),
            Schema::Choice(variants) => choice(&variants.iter().collect::<Vec<_>>()),
            Schema::List(item, None) => json!({ "type": "array", "items": self.schema(item) }),
            Schema::List(item, Some(length)) => {
                json!({ "type": "array", "items": self.schema(item), "minItems": length, "maxItems": length })
            }
            Schema::Table(table) => self.table(table),
            Schema::Tagged(tag, variants) => self.tagged(tag, variants),
            Schema::AnyOf(forms) => json!({ "anyOf": forms.iter().map(|form| self.schema(form)).collect::<Json>() }),
            Schema::Deferred(name, schema) => self.reference(name, *schema),
        }
    }

    fn table(&mut self, table: &Table) -> Json {
        let properties: Map<_, _> = table.keys.iter().map(|key| (key.name.to_owned(), self.key(key))).collect();
        let required: Json = table.keys.iter().filter(|key| key.required).map(|key| key.name).collect();
        let others = table.others.as_ref().map_or(json!(false), |schema| self.schema(schema));
        let mut object =
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": others });
        let rules: Vec<Json> = table.rivals.iter().filter_map(rivals).collect();
        if !rules.is_empty() {
            object["allOf"] = rules.into();
        }
        if !table.description.is_empty() {
            object["description"] = json!(table.description);
        }
        object
    }

    fn key(&mut self, key: &Key) -> Json {
        let mut schema = self.schema(&key.schema);
        if !key.description.is_empty() {
            schema["description"] = json!(key.description);
        }
        if let Some(default) = &key.default {
            schema["default"] = json!(default);
        }
        schema
    }

    fn tagged(&mut self, tag: &str, variants: &[Variant]) -> Json {
        let stands_alone = |variant: &&Variant| variant.table.keys.iter().all(|key| !key.required);
        let mut forms = vec![choice(&variants.iter().filter(stands_alone).collect::<Vec<_>>())];
        for variant in variants {
            let mut table = self.table(&variant.table);
            table["properties"][tag] = choice(&[variant]);
            table["description"] = json!(variant.description);
            forms.push(json!({ "allOf": [table], "required": [tag] }));
        }
        json!({ "anyOf": forms })
    }

    fn reference(&mut self, name: &'static str, schema: fn() -> Schema) -> Json {
        let known = self.deferred.iter().position(|known| *known == name);
        let label = format!("nested{}", known.unwrap_or(self.deferred.len()));
        if known.is_none() {
            self.deferred.push(name);
            let definition = self.schema(&schema());
            self.definitions.insert(label.clone(), definition);
        }
        // Draft 7 ignores the siblings of `$ref`, such as a description.
        json!({ "allOf": [{ "$ref": format!("#/definitions/{label}") }] })
    }
}

fn number(kind: &str, bound: Bound) -> Json {
    match bound {
        Bound::Any => json!({ "type": [kind, "string"] }),
        Bound::NonNegative => json!({ "type": [kind, "string"], "minimum": 0 }),
        Bound::Positive => json!({ "type": [kind, "string"], "exclusiveMinimum": 0 }),
    }
}

/// The usual spellings, for completion, and a pattern that lets the others pass.
fn choice(variants: &[&Variant]) -> Json {
    let usual = variants.iter().map(|variant| json!({ "const": variant.name, "description": variant.description }));
    let others = json!({ "pattern": any_case(variants.iter().map(|variant| variant.name)) });
    json!({ "type": "string", "anyOf": usual.chain([others]).collect::<Json>() })
}

fn any_case<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let letter = |c: char| if c == '_' { "[-_ ]".to_owned() } else { format!("[{c}{}]", c.to_ascii_uppercase()) };
    let patterns: Vec<String> = names.into_iter().map(|name| name.chars().map(letter).collect()).collect();
    format!("^({})$", patterns.join("|"))
}

fn rivals(rivals: &Rivals) -> Option<Json> {
    let present =
        |group: &Vec<&str>| json!({ "anyOf": group.iter().map(|key| json!({ "required": [key] })).collect::<Json>() });
    let groups: Vec<Json> = rivals.groups.iter().filter(|group| !group.is_empty()).map(present).collect();
    let one = if rivals.exclusive { json!({ "oneOf": groups }) } else { json!({ "anyOf": groups }) };
    let rule = if rivals.required { one } else { json!({ "anyOf": [one, { "not": { "anyOf": groups } }] }) };
    (groups.len() == rivals.groups.len()).then_some(rule)
}
