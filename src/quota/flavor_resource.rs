//! Small numbers for (flavor, resource) pairs, so that the arithmetic never compares strings.

use std::collections::HashMap;

/// One resource of one flavor. Pairs with the same resource sort next to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FlavorResource {
    resource: u32,
    flavor: u32,
}

impl FlavorResource {
    pub fn same_resource(self, other: FlavorResource) -> bool {
        self.resource == other.resource
    }
}

/// Hands out [`FlavorResource`]s. The same pair of names always gets the same one.
#[derive(Debug, Default)]
pub struct FlavorResources {
    numbers: HashMap<String, u32>,
}

impl FlavorResources {
    pub fn get(&mut self, flavor: &str, resource: &str) -> FlavorResource {
        FlavorResource { resource: self.number(resource), flavor: self.number(flavor) }
    }

    /// Nothing, if a name has never been asked for.
    pub fn find(&self, flavor: &str, resource: &str) -> Option<FlavorResource> {
        Some(FlavorResource { resource: *self.numbers.get(resource)?, flavor: *self.numbers.get(flavor)? })
    }

    fn number(&mut self, name: &str) -> u32 {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        let number = u32::try_from(self.numbers.len()).unwrap_or(u32::MAX);
        self.numbers.insert(name.to_owned(), number);
        number
    }
}

/// An amount of quota. Inputs are `i64`; the wider type keeps every sum exact, so that
/// releasing a reservation always undoes charging it.
pub type Amount = i128;

/// What one Workload takes, by flavor and resource. No amount is negative.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Charge(Vec<(FlavorResource, Amount)>);

impl Charge {
    pub fn add(&mut self, flavor_resource: FlavorResource, amount: Amount) {
        let amount = amount.max(0);
        match self.0.binary_search_by_key(&flavor_resource, |entry| entry.0) {
            Ok(index) => self.0[index].1 += amount,
            Err(index) => self.0.insert(index, (flavor_resource, amount)),
        }
    }

    pub fn get(&self, flavor_resource: FlavorResource) -> Amount {
        self.0.iter().find(|entry| entry.0 == flavor_resource).map_or(0, |entry| entry.1)
    }

    /// Includes entries that were added with a zero amount.
    pub fn iter(&self) -> impl Iterator<Item = (FlavorResource, Amount)> + '_ {
        self.0.iter().copied()
    }

    pub fn is_zero(&self) -> bool {
        self.iter().all(|(_, amount)| amount == 0)
    }

    /// Whether this takes at least as much as `other` of every flavor and resource.
    pub fn covers(&self, other: &Charge) -> bool {
        other.iter().all(|(flavor_resource, amount)| self.get(flavor_resource) >= amount)
    }
}

impl FromIterator<(FlavorResource, Amount)> for Charge {
    fn from_iter<I: IntoIterator<Item = (FlavorResource, Amount)>>(amounts: I) -> Self {
        let mut charge = Charge::default();
        for (flavor_resource, amount) in amounts {
            charge.add(flavor_resource, amount);
        }
        charge
    }
}
