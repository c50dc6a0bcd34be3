//! Listing only the metadata of some objects, for a decision that asks once.

use http::{HeaderValue, Method, header};
use serde_json::{Value, json};

use super::client::{CALL_TIMEOUT, path, request};
use super::pages::{PAGE_LIMIT, query, read_pages};
use super::{Client, Error};
use crate::api::patch::JsonPath;
use crate::api::{Key, Resource, wire};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

impl Client {
    /// `{"items": […]}`, with the UID, labels, annotations and deletion time of each match.
    pub async fn list_metadata(
        &self,
        resource: Resource,
        collection: &Key,
        (labels, fields): (&str, &str),
    ) -> Result<Value, Error> {
        let collection = &path(resource, collection);
        let selectors = &query(&[("labelSelector", labels), ("fieldSelector", fields)]);
        let fetch = |page| async move {
            let url = format!("{collection}?{page}&{selectors}");
            let mut request = request(Method::GET, &url, "application/json", None)?;
            request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static(METADATA_ONLY));
            self.fetch(request, PAGE_LIMIT, CALL_TIMEOUT).await
        };
        let mut items = Vec::new();
        read_pages(fetch, |item| {
            let item = wire::parse_object(item.get().as_bytes())?;
            let meta = item.at("/metadata");
            items.push(json!({"metadata": {"uid": meta.at("/uid"), "labels": meta.at("/labels"), "annotations": meta.at("/annotations"),
                "deletionTimestamp": meta.at("/deletionTimestamp")}}));
            Ok(())
        })
        .await?;
        Ok(Value::from_iter([("items", items)]))
    }
}
