use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::sandbox::programs::{cache, find_all};

const REQUESTS_PER_INSTALL: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    Altered,
    Truncated,
    Missing,
}

/// Serves a release on loopback, with `fault` applied to its last file.
struct Server {
    url: String,
    requests: Arc<AtomicUsize>,
}

impl Server {
    fn start(fault: Fault) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, requests) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::<AtomicUsize>::default());
        let (files, counter) = (release(), requests.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
                counter.fetch_add(1, Ordering::SeqCst);
                let name = head[0].split(' ').nth(1).unwrap().trim_start_matches('/');
                let (mut status, mut body, length) = (200, files[name].clone(), files[name].len());
                match fault {
                    Fault::Altered if name == "etcd.tar.gz" => body[20] ^= 1,
                    Fault::Truncated if name == "etcd.tar.gz" => body.truncate(length / 2),
                    Fault::Missing if name == "etcd.tar.gz" => status = 404,
                    _ => {}
                }
                let head =
                    format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
                stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
            }
        });
        Self { url, requests }
    }

    async fn fill(&self, entry: &Path) -> Result<()> {
        let releases = Releases {
            kubernetes: self.url.clone(),
            etcd: self.url.clone(),
            etcd_archive: "etcd.tar.gz".to_owned(),
            agent: Agent::config_builder().proxy(None).build().into(),
        };
        cache::ensure(entry, async |_, prefix| releases.install(prefix).await).await
    }
}

fn release() -> HashMap<String, Vec<u8>> {
    let checksum =
        |bytes: &[u8]| Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for name in ["etcdctl", "etcd"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        archive.append_data(&mut header, format!("release/{name}"), name.as_bytes()).unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let sums = format!("{}  other.zip\n{}  etcd.tar.gz\n", checksum(b""), checksum(&archive));
    let mut files =
        HashMap::from([("etcd.tar.gz".to_owned(), archive), ("SHA256SUMS".to_owned(), sums.into())]);
    for name in ["kube-apiserver", "kube-controller-manager", "kube-scheduler"] {
        files.insert(name.to_owned(), name.into());
        files.insert(format!("{name}.sha256"), checksum(name.as_bytes()).into());
    }
    files
}

fn contents(entry: &Path) -> [String; 3] {
    find_all(&[entry.join("bin")]).unwrap().map(|program| fs::read_to_string(program).unwrap())
}

fn files_in(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().file_name().into()).collect()
}

#[tokio::test]
async fn a_release_is_downloaded_once_however_many_want_it() {
    let (server, cache) = (Server::start(Fault::None), tempfile::tempdir().unwrap());
    let entry = cache.path().join("entry");
    tokio::try_join!(server.fill(&entry), server.fill(&entry)).unwrap();
    server.fill(&entry).await.unwrap();
    assert_eq!(contents(&entry), ["etcd", "kube-apiserver", "kube-controller-manager"]);
    assert_eq!(server.requests.load(Ordering::SeqCst), REQUESTS_PER_INSTALL);
}

#[tokio::test]
async fn a_bad_download_leaves_nothing_and_the_next_one_works() {
    for (fault, cause) in [
        (Fault::Altered, "etcd.tar.gz does not match its published checksum"),
        (Fault::Truncated, "cannot download"),
        (Fault::Missing, "404"),
    ] {
        let cache = tempfile::tempdir().unwrap();
        let entry = cache.path().join("entry");
        let error = format!("{:#}", Server::start(fault).fill(&entry).await.unwrap_err());
        assert!(error.contains(cause), "{error}");
        assert_eq!(files_in(cache.path()), [Path::new("lock")]);
        Server::start(Fault::None).fill(&entry).await.unwrap();
        assert_eq!(contents(&entry)[0], "etcd");
    }
}

#[test]
fn a_platform_without_a_release_is_named() {
    let error = Releases::official("macos", "aarch64").err().unwrap().to_string();
    assert!(error.contains("macos on aarch64") && error.contains("micromamba"), "{error}");
}
