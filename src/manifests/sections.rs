//! Replaces one part of a YAML file. This works on lines, since parsing the file would lose its
//! comments and fail on a Helm template.

/// Replaces what is between `# BEGIN generated: NAME` and `# END generated: NAME`.
pub fn replace_marked(text: &str, name: &str, content: &str) -> Result<String, String> {
    let lines = Vec::from_iter(text.lines());
    let begin = find(&lines, &format!("# BEGIN generated: {name}"))?;
    let (head, rest) = lines.split_at(begin + 1);
    let end = find(rest, &format!("# END generated: {name}"))?;
    Ok(join(head, content, indentation(lines[begin]), &rest[end..]))
}

/// Replaces all that is indented under `key`. It needs no markers, which would show in a ConfigMap.
pub fn replace_list(text: &str, key: &str, content: &str) -> Result<String, String> {
    let lines = Vec::from_iter(text.lines());
    let begin = find(&lines, &format!("{key}:"))?;
    let (depth, (head, rest)) = (indentation(lines[begin]), lines.split_at(begin + 1));
    let end = rest.iter().take_while(|line| indentation(line) > depth).count();
    Ok(join(head, content, depth + 2, &rest[end..]))
}

fn find(lines: &[&str], wanted: &str) -> Result<usize, String> {
    lines.iter().position(|line| line.trim() == wanted).ok_or_else(|| format!("lacks the line `{wanted}`"))
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn join(head: &[&str], content: &str, depth: usize, tail: &[&str]) -> String {
    let indented = |depth: usize| move |line: &str| format!("{}{line}\n", " ".repeat(depth));
    let [head, tail] = [head, tail].map(|lines| lines.iter().copied().map(indented(0)));
    head.chain(content.lines().map(indented(depth))).chain(tail).collect()
}

#[test]
fn only_the_named_part_changes() {
    let marked = |item| format!("a:\n  # BEGIN generated: x\n  - {item}\n  # END generated: x\n  - kept\n");
    assert_eq!(replace_marked(&marked("old"), "x", "- new\n"), Ok(marked("new")));
    assert!(replace_marked(&marked("old"), "y", "").is_err());
    assert!(replace_marked("# BEGIN generated: x\n- kept\n", "x", "").is_err());

    let list = |item| format!("a:\n  b:\n    - {item}\n    # - {item}\n  c: kept\n");
    assert_eq!(replace_list(&list("old"), "b", "- new\n# - new\n"), Ok(list("new")));
}
