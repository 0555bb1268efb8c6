//! A descriptor's elements. Each is marked as it is read, so that the rest can be listed.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use roxmltree::{Document, Node, NodeId, ParsingOptions};

use crate::config::diagnostics::{Report, quoted};
use crate::config::source::{Place, Placed, Source};

const ROOT: &str = "weblogic-jms";
const NODES_MAX: u32 = 1_000_000;
/// WebLogic's own elements nest five deep.
const DEPTH_MAX: usize = 32;

pub(super) struct Descriptor<'a> {
    source: &'a Rc<Source>,
    document: Document<'a>,
    read: RefCell<HashSet<NodeId>>,
}

#[derive(Clone, Copy)]
pub(super) struct Element<'a> {
    descriptor: &'a Descriptor<'a>,
    node: Node<'a, 'a>,
}

impl<'a> Descriptor<'a> {
    /// Any DTD is refused, so there is no entity to resolve or expand.
    pub fn parse(source: &'a Rc<Source>, report: &mut Report) -> Option<Self> {
        let options = ParsingOptions {
            allow_dtd: false,
            nodes_limit: NODES_MAX,
            entity_resolver: None,
        };
        let document = Document::parse_with_options(&source.text, options)
            .map_err(|error| report_syntax(source, &error, report))
            .ok()?;
        let descriptor = Self {
            source,
            document,
            read: RefCell::default(),
        };
        let root = descriptor.root();
        let is_too_deep = |node: &Node| node.ancestors().nth(DEPTH_MAX).is_some();
        if root.tag() != ROOT {
            let message = format!(
                "the root of a JMS module is {ROOT}, not {}",
                quoted(root.tag())
            );
            report.error(&root.place(), message);
        } else if let Some(node) = root.node.descendants().find(is_too_deep) {
            let message = format!("elements are nested over {DEPTH_MAX} deep");
            report.error(&descriptor.element(node).place(), message);
        } else {
            root.mark();
            return Some(descriptor);
        }
        None
    }

    pub fn root(&'a self) -> Element<'a> {
        self.element(self.document.root_element())
    }

    fn element(&'a self, node: Node<'a, 'a>) -> Element<'a> {
        Element {
            descriptor: self,
            node,
        }
    }

    /// One warning for each name, at its first use.
    pub fn list_unread(&'a self, report: &mut Report) {
        let read = self.read.borrow();
        let mut unread = BTreeMap::new();
        for node in self.document.descendants().filter(Node::is_element) {
            if !read.contains(&node.id())
                && node
                    .parent()
                    .is_some_and(|parent| read.contains(&parent.id()))
            {
                let element = self.element(node);
                unread.entry(element.tag()).or_insert((element, 0)).1 += 1;
            }
        }
        for (tag, (first, count)) in unread {
            let others = match count {
                1 => String::new(),
                _ => format!(", here and in {} more of its kind", count - 1),
            };
            report.warn(&first.place(), format!("<{tag}> has no effect{others}"));
        }
    }
}

fn report_syntax(source: &Rc<Source>, error: &roxmltree::Error, report: &mut Report) {
    use roxmltree::Error::*;
    let text = &source.text;
    let (offset, message) = match error {
        DtdDetected => (
            text.find("<!DOCTYPE").unwrap_or(0),
            "a DOCTYPE is never read, since it can name other files: remove it".to_owned(),
        ),
        UnclosedRootNode | UnexpectedEndOfStream => (text.trim_end().len(), error.to_string()),
        _ => {
            let position = error.pos();
            let (start, line) = source.line(position.row as usize).unwrap_or_default();
            let before = line.chars().take((position.col as usize).saturating_sub(1));
            (
                start + before.map(char::len_utf8).sum::<usize>(),
                error.to_string(),
            )
        }
    };
    report.syntax_error(source, offset..offset, &message);
}

impl<'a> Element<'a> {
    /// Without a prefix. The namespace differs between versions of WebLogic, and is not checked.
    pub fn tag(self) -> &'a str {
        self.node.tag_name().name()
    }

    pub fn place(self) -> Place {
        self.descriptor.source.place(self.node.range())
    }

    fn mark(self) {
        self.descriptor.read.borrow_mut().insert(self.node.id());
    }

    pub fn children(self, tags: &[&str]) -> Vec<Self> {
        let nodes = self.node.children().filter(Node::is_element);
        let elements = nodes.map(|node| self.descriptor.element(node));
        let found: Vec<_> = elements
            .filter(|child| tags.contains(&child.tag()))
            .collect();
        found.iter().for_each(|child| child.mark());
        found
    }

    /// The path has slashes between the tags.
    pub fn find(self, path: &str, report: &mut Report) -> Option<Self> {
        path.split('/').try_fold(self, |parent, tag| {
            let found = parent.children(&[tag]);
            if let Some(second) = found.get(1) {
                report.error(&second.place(), format!("<{tag}> is given twice"));
            }
            found.first().copied()
        })
    }

    /// Nothing if it is empty, as WebLogic's console leaves a setting that was cleared.
    pub fn text(self) -> Option<Placed<String>> {
        let pieces = self.node.children().filter(Node::is_text);
        let text: String = pieces.filter_map(|piece| piece.text()).collect();
        let text = text.trim();
        (!text.is_empty()).then(|| self.place().holding(text.to_owned()))
    }

    pub fn text_at(self, path: &str, report: &mut Report) -> Option<Placed<String>> {
        self.find(path, report)?.text()
    }

    pub fn read<T>(
        self,
        path: &str,
        report: &mut Report,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        let text = self.text_at(path, report)?;
        Some(report.accept(&text.place, parse(&text.value))?.value)
    }

    /// Leaves a setting to be listed, unless it asks for what the gateway does anyway.
    pub fn accept_only(self, tag: &str, value: &str) {
        let nodes = self
            .node
            .children()
            .filter(|node| node.tag_name().name() == tag);
        for element in nodes.map(|node| self.descriptor.element(node)) {
            if element
                .text()
                .is_none_or(|text| text.value.eq_ignore_ascii_case(value))
            {
                element.mark();
            }
        }
    }

    pub fn name(self, report: &mut Report) -> Option<Placed<String>> {
        let name = self.node.attribute("name").map(str::trim);
        let name = name.filter(|name| !name.is_empty()).map(str::to_owned);
        let missing = || format!("<{}> needs a name attribute", self.tag());
        report.accept(&self.place(), name.ok_or_else(missing))
    }
}
