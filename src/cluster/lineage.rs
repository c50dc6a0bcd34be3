//! Following owner references upwards, by UID.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Client, Error};
use crate::api::patch::JsonPath;
use crate::api::{Key, Meta, OwnerReference, Resource};

const LONGEST_CHAIN: usize = 10;

/// For one namespace. Each owner is read once, however many objects share it.
pub struct Lineage<'a> {
    client: &'a Client,
    namespace: &'a str,
    kinds: Vec<Resource>,
    /// By UID.
    known: HashMap<String, Option<Meta>>,
}

pub struct Ancestor {
    pub reference: OwnerReference,
    /// `None` if nothing of that name has the UID, or the kind is not known. The chain ends there.
    pub metadata: Option<Meta>,
}

impl<'a> Lineage<'a> {
    pub fn new(client: &'a Client, namespace: &'a str, kinds: impl Iterator<Item = Resource>) -> Self {
        Self { client, namespace, kinds: kinds.collect(), known: HashMap::new() }
    }

    /// The object that `first` names, its owner, and so on.
    pub async fn upwards_from(&mut self, first: Option<&OwnerReference>) -> Result<Vec<Ancestor>, Error> {
        let (mut chain, mut next) = (Vec::new(), first.cloned());
        while let Some(reference) = next.filter(|_| chain.len() < LONGEST_CHAIN) {
            let metadata = self.read(&reference).await?;
            next = metadata.as_ref().and_then(Meta::main_owner).cloned();
            chain.push(Ancestor { reference, metadata });
        }
        Ok(chain)
    }

    async fn read(&mut self, owner: &OwnerReference) -> Result<Option<Meta>, Error> {
        if let Some(known) = self.known.get(&owner.uid) {
            return Ok(known.clone());
        }
        let kind = self.kinds.iter().find(|kind| kind.is_named_by(&owner.api_version, &owner.kind));
        let Some(kind) = kind.filter(|_| !owner.name.is_empty()) else { return Ok(None) };
        let object = self.client.get(*kind, &Key::new(self.namespace, &owner.name)).await?;
        let metadata = object.and_then(|object| Meta::deserialize(object.at("/metadata")).ok());
        let metadata = metadata.filter(|metadata| metadata.uid == owner.uid);
        self.known.insert(owner.uid.clone(), metadata.clone());
        Ok(metadata)
    }
}
