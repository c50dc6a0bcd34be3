//! Aligned columns of text that may come from a cluster.

use anstyle::{AnsiColor, Style};

use super::terminal::printable;

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

const GAP: usize = 2;

#[derive(Clone, Default)]
pub struct Cell {
    text: String,
    style: Style,
}

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<Cell>>,
}

impl Cell {
    pub fn styled(text: impl ToString, style: Style) -> Self {
        Self { text: printable(&text.to_string()), style }
    }

    pub fn new(text: impl ToString) -> Self {
        Self::styled(text, PLAIN)
    }

    /// A dash stands for nothing, so that `awk` finds every column.
    pub fn or_dash(text: Option<impl ToString>) -> Self {
        Self::new(text.map(|text| text.to_string()).filter(|text| !text.is_empty()).unwrap_or("-".into()))
    }

    pub fn line(self) -> String {
        Table { rows: vec![vec![self]] }.render("")
    }

    fn width(&self) -> usize {
        self.text.chars().count()
    }
}

impl Table {
    pub fn head<'a>(&mut self, titles: impl IntoIterator<Item = &'a str>) {
        self.push(titles.into_iter().map(|title| Cell::styled(title, HEADING)));
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        self.rows.push(row.into_iter().collect());
    }

    pub fn render(&self, indent: &str) -> String {
        self.render_within(indent, &mut Vec::new())
    }

    /// No column is narrower than in `widths`, which grow with it.
    pub fn render_within(&self, indent: &str, widths: &mut Vec<usize>) -> String {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column| self.rows.iter().filter_map(|row| row.get(column)).map(Cell::width).max();
        *widths = (0..columns).filter_map(|column| widest(column).max(widths.get(column).copied())).collect();
        let mut page = String::new();
        for row in &self.rows {
            let mut line = indent.to_owned();
            for (cell, width) in row.iter().zip(&*widths) {
                let Cell { text, style } = cell;
                line += &format!("{style}{text}{style:#}{}", " ".repeat(width - cell.width() + GAP));
            }
            page += line.trim_end();
            page.push('\n');
        }
        page
    }
}

/// Short, and the coarser the longer it is.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_cannot_start_a_row_or_shift_a_column() {
        let mut table = Table::default();
        table.push([Cell::new("a\nb"), Cell::or_dash(Some(""))]);
        table.push([Cell::new("█"), Cell::new("c")]);
        assert_eq!(table.render(""), "a\\nb  -\n█     c\n");
    }
}
