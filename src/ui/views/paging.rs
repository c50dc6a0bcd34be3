//! One page of a long list.

pub struct Paging {
    /// From 1.
    pub first: usize,
    pub last: usize,
    pub total: usize,
    /// Each with its address, unless it leads nowhere.
    pub steps: [(&'static str, Option<String>); 4],
}

impl Paging {
    /// A page past the end is the last one, since a list may shrink while it is shown.
    pub fn of<T>(items: &[T], size: usize, wanted: usize, address: impl Fn(usize) -> String) -> (Self, &[T]) {
        let pages = items.len().div_ceil(size).max(1);
        let page = wanted.clamp(1, pages);
        let (skipped, shown) = ((page - 1) * size, items.chunks(size).nth(page - 1).unwrap_or_default());
        let step =
            |(title, to): (_, usize)| (title, (to != page && (1..=pages).contains(&to)).then(|| address(to)));
        let steps = [("First", 1), ("Previous", page - 1), ("Next", page + 1), ("Last", pages)].map(step);
        (Self { first: skipped + 1, last: skipped + shown.len(), total: items.len(), steps }, shown)
    }

    pub fn has_more(&self) -> bool {
        self.steps.iter().any(|(_, address)| address.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_page_leads_to_its_neighbours() {
        let items = [1, 2, 3, 4, 5];
        let page = |items, wanted| {
            let (paging, shown) = Paging::of(items, 2, wanted, |page| page.to_string());
            (shown, paging.steps.map(|(_, to)| to.unwrap_or("-".into())).concat())
        };
        assert_eq!(page(&items, 0), (&items[..2], "--23".into()));
        assert_eq!(page(&items, 2), (&items[2..4], "1133".into()));
        assert_eq!(page(&items, usize::MAX), (&items[4..], "12--".into()));
        assert_eq!(page(&[], 7), (&items[..0], "----".into()));
    }
}
