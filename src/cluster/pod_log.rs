//! Reading a container's log.

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use http::Method;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::client::{CALL_TIMEOUT, path, request};
use super::{Client, Error};
use crate::api::{Key, Resource};

impl Client {
    /// The subresource `log` of a Pod, or of a Workload in the fleet API.
    ///
    /// Only the opening has a deadline, since a log that is followed may be silent for hours.
    pub async fn pod_log(
        &self,
        (resource, key): (Resource, &Key),
        options: &[(&str, String)],
    ) -> Result<impl Stream<Item = Result<Bytes, Error>> + use<>, Error> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(options).finish();
        let url = format!("{}/log?{query}", path(resource, key));
        let opening = timeout(CALL_TIMEOUT, self.open(request(Method::GET, &url, "application/json", None)?));
        let body = opening.await.map_err(|_| Error::timed_out(CALL_TIMEOUT))??;
        Ok(body.into_data_stream().map_err(|error| Error::transport(&error)))
    }
}
