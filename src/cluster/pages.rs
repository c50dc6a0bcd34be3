//! Reading a list in pages, which shrink where the objects are large.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Error;

pub const PAGE_LIMIT: usize = 32 << 20;
const LARGEST_PAGE: usize = 250;
const MOST_PAGES: usize = 20_000;

#[derive(Deserialize)]
pub struct Page<'a> {
    pub metadata: PagePosition,
    #[serde(borrow)]
    pub items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PagePosition {
    pub resource_version: String,
    r#continue: String,
}

/// Passes each item to `take`, and returns the list's version. `fetch` is given the start of a query.
pub async fn read_pages<F: Future<Output = Result<Bytes, Error>>>(
    fetch: impl Fn(String) -> F,
    mut take: impl FnMut(&RawValue) -> Result<(), Error>,
) -> Result<String, Error> {
    let (mut size, mut position) = (LARGEST_PAGE, String::new());
    for _ in 0..MOST_PAGES {
        let query = query(&[("limit", &size.to_string()), ("continue", &position)]);
        let bytes = match fetch(query).await {
            Err(Error::TooLarge(_)) if size > 1 => {
                size = size.div_ceil(8);
                continue;
            }
            other => other?,
        };
        let page: Page = serde_json::from_slice(&bytes)?;
        page.items.into_iter().flatten().try_for_each(&mut take)?;
        position = page.metadata.r#continue;
        if position.is_empty() {
            return Ok(page.metadata.resource_version);
        }
        if bytes.len() < PAGE_LIMIT / 4 {
            size = (size * 2).min(LARGEST_PAGE);
        }
    }
    Err(Error::Reply(format!("a list has more than {MOST_PAGES} pages")))
}

/// Leaves out the empty values.
pub fn query(pairs: &[(&str, &str)]) -> String {
    let given = pairs.iter().filter(|(_, value)| !value.is_empty());
    form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
}
