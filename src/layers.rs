//! Checks the folder table of `docs/architecture.md` against what the code imports.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

/// A folder that may use any other, and that the table therefore puts last.
const ALL: &str = "all";

static ROW: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\| `src/([\w/]+)/` \|.*\| ([^|]+) \|$").unwrap());
static CRATE_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\bcrate::((?:\w+::)*)(\{[^}]*|\w+)").unwrap());
static SUPER_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(?:pub )?use ((?:super::)+)((?:\w+::)*)(\{[^}]*|\w+)").unwrap());

struct Row {
    /// Such as `federation/copies`.
    folder: String,
    /// `None` for [`ALL`].
    may_use: Option<BTreeSet<String>>,
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn table() -> Vec<Row> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let row = |found: regex::Captures| {
        let names = found[2].split('`').skip(1).step_by(2).map(str::to_owned);
        Row { folder: found[1].to_owned(), may_use: (&found[2] != ALL).then(|| names.collect()) }
    };
    ROW.captures_iter(&page).map(row).collect()
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The paths that the source of `module` names, all with `/` between their parts.
fn imports(module: &str, source: &str) -> Vec<String> {
    let spread = |start: String, last: &str| {
        let names = last.trim_start_matches('{').split(',').map(str::trim).filter(|name| !name.is_empty());
        Vec::from_iter(names.map(|name| format!("{start}{name}").replace("::", "/")))
    };
    let absolute = CRATE_PATH.captures_iter(source).flat_map(|found| spread(found[1].to_owned(), &found[2]));
    let relative = SUPER_PATH.captures_iter(source).flat_map(|found| {
        let parts = Vec::from_iter(module.split('/'));
        let kept = &parts[..parts.len() - found[1].matches("super").count()];
        spread(String::from_iter(kept.iter().map(|part| format!("{part}/"))) + &found[2], &found[3])
    });
    absolute.chain(relative).collect()
}

/// The innermost folder of the table that `path` is in.
fn row_of<'a>(table: &'a [Row], path: &str) -> Option<&'a Row> {
    table.iter().filter(|row| Path::new(path).starts_with(&row.folder)).max_by_key(|row| row.folder.len())
}

#[test]
fn each_folder_uses_exactly_what_the_table_says() {
    let (table, src) = (table(), root().join("src"));
    let mut used = BTreeSet::new();
    for file in rust_files(&src).iter().filter(|file| file.parent() != Some(&src)) {
        let path = file.strip_prefix(&src).unwrap().to_str().unwrap();
        let module = path.trim_end_matches(".rs").trim_end_matches("/mod");
        let own = row_of(&table, module).unwrap_or_else(|| panic!("the table has no row for src/{path}"));
        let Some(may_use) = &own.may_use else { continue };
        for import in imports(module, &fs::read_to_string(file).unwrap()) {
            let other = &row_of(&table, &import).unwrap_or_else(|| panic!("no row for {import}")).folder;
            if !Path::new(other).starts_with(&own.folder) {
                assert!(may_use.contains(other), "src/{path} uses {import}, which its row does not allow");
                used.insert((&own.folder, other));
            }
        }
    }
    for Row { folder, may_use } in &table {
        assert!(src.join(folder).is_dir(), "src/{folder} does not exist");
        for other in may_use.iter().flatten() {
            assert!(used.contains(&(folder, other)), "src/{folder} no longer uses {other}");
        }
    }
}

#[test]
fn a_folder_uses_only_those_above_it_in_the_table() {
    let mut above = BTreeSet::new();
    for Row { folder, may_use } in table() {
        let below = Vec::from_iter(may_use.iter().flatten().filter(|other| !above.contains(*other)));
        assert!(below.is_empty(), "{folder} uses {below:?}");
        above.insert(folder);
    }
}

#[test]
fn every_form_of_import_is_found() {
    let source =
        "use crate::{jobs, quota};\nuse super::super::c::{D};\nuse super::e;\nfn f() { crate::api::g() }";
    assert_eq!(imports("a/b/file", source), ["jobs", "quota", "api/g", "a/c/D", "a/b/e"]);
}
