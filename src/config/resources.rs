//! The `resources` section: how a pod's requests become charges against quota.

use std::collections::HashSet;

use serde::Deserialize;

use super::field::{Field, FieldError};
use crate::api::names::is_qualified_name;
use crate::api::{Quantity, ResourceList};

const MAX_MAPPINGS: usize = 16;
const MAX_CLASSES_PER_MAPPING: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resources {
    pub exclude_prefixes: Vec<String>,
    /// Whether a request for a resource that the ClusterQueue does not cover is free, rather than refused.
    pub ignore_undeclared: bool,
    pub transformations: Vec<Transformation>,
    pub device_class_mappings: Vec<DeviceClassMapping>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Transformation {
    pub input: String,
    /// Whether the input itself is no longer charged.
    pub replace: bool,
    pub multiply_by: Option<String>,
    /// Charged for each unit of the input.
    pub outputs: ResourceList,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceClassMapping {
    /// The resource under which devices of these classes are charged.
    pub name: String,
    pub device_class_names: Vec<String>,
}

impl Resources {
    pub(super) fn read(section: &Field) -> Result<Self, FieldError> {
        let [strategy, prefixes, transformations, mappings] = section.members([
            "quotaCheckStrategy",
            "excludeResourcePrefixes",
            "transformations",
            "deviceClassMappings",
        ])?;
        let resources = Self {
            exclude_prefixes: prefixes.texts()?,
            ignore_undeclared: strategy.choice(&[("BlockUndeclared", false), ("IgnoreUndeclared", true)])?
                == Some(true),
            transformations: read_transformations(&transformations)?,
            device_class_mappings: read_mappings(&mappings)?,
        };
        strategy.require(
            !resources.ignore_undeclared || resources.exclude_prefixes.is_empty(),
            "IgnoreUndeclared cannot be combined with excludeResourcePrefixes",
        )?;
        Ok(resources)
    }
}

fn read_transformations(list: &Field) -> Result<Vec<Transformation>, FieldError> {
    let mut inputs = HashSet::new();
    let read = |item: &Field| {
        let [input, strategy, multiply_by, outputs] =
            item.members(["input", "strategy", "multiplyBy", "outputs"])?;
        Ok(Transformation {
            input: unique_name(&input, &mut inputs)?,
            replace: strategy.choice(&[("Retain", false), ("Replace", true)])? == Some(true),
            multiply_by: multiply_by.name(is_qualified_name, "a resource name")?,
            outputs: outputs.entries()?.into_iter().map(read_output).collect::<Result<_, _>>()?,
        })
    };
    list.items()?.iter().map(read).collect()
}

fn read_output((name, amount): (&str, Field)) -> Result<(String, Quantity), FieldError> {
    amount.require(is_qualified_name(name), "the key must be a resource name")?;
    let quantity = Quantity::deserialize(amount.value())
        .map_err(|_| amount.error("must be a quantity such as 2, 500m or 5Gi"))?;
    Ok((name.to_owned(), quantity))
}

fn read_mappings(list: &Field) -> Result<Vec<DeviceClassMapping>, FieldError> {
    let items = list.items()?;
    list.require(items.len() <= MAX_MAPPINGS, format_args!("may have at most {MAX_MAPPINGS} entries"))?;
    let (mut names, mut mapped_classes) = (HashSet::new(), HashSet::new());
    let read = |item: &Field| {
        let [name, class_list, sources] = item.members(["name", "deviceClassNames", "sources"])?;
        sources.require(
            sources.items()?.is_empty(),
            "refused, because mkhub charges whole devices, not counters or capacity",
        )?;
        let classes = class_list.items()?;
        class_list.require(
            (1..=MAX_CLASSES_PER_MAPPING).contains(&classes.len()),
            format_args!("must have 1 to {MAX_CLASSES_PER_MAPPING} entries"),
        )?;
        Ok(DeviceClassMapping {
            name: unique_name(&name, &mut names)?,
            device_class_names: classes
                .iter()
                .map(|class| unique_name(class, &mut mapped_classes))
                .collect::<Result<_, _>>()?,
        })
    };
    items.iter().map(read).collect()
}

fn unique_name(field: &Field, seen: &mut HashSet<String>) -> Result<String, FieldError> {
    let name = field.required_text()?;
    field.require(is_qualified_name(name), "must be a name such as example.com/gpu")?;
    field.require(seen.insert(name.to_owned()), format_args!("{name} is listed twice"))?;
    Ok(name.to_owned())
}
