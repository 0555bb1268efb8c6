//! The one matcher behind `LIKE`, topic filters and generic names. Each brings its own syntax.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part<T> {
    Literal(T),
    /// Any one item.
    One,
    /// Any number of items, or none.
    Any,
}

pub fn matches<T: PartialEq>(
    pattern: impl Iterator<Item = Part<T>> + Clone,
    text: impl Iterator<Item = T> + Clone,
) -> bool {
    matches_by(pattern, text, |literal, item| literal == item)
}

/// Only the latest `Any` ever needs another try, so this takes no more than pattern × text steps.
pub fn matches_by<T>(
    mut pattern: impl Iterator<Item = Part<T>> + Clone,
    mut text: impl Iterator<Item = T> + Clone,
    fits: impl Fn(T, T) -> bool,
) -> bool {
    let mut retry = None;
    loop {
        let agrees = match pattern.next() {
            Some(Part::Any) => {
                retry = Some((pattern.clone(), text.clone()));
                true
            }
            Some(Part::One) => text.next().is_some(),
            Some(Part::Literal(literal)) => text.next().is_some_and(|item| fits(literal, item)),
            None if text.next().is_none() => return true,
            None => false,
        };
        if !agrees {
            let Some((after_any, rest)) = &mut retry else {
                return false;
            };
            if rest.next().is_none() {
                return false;
            }
            (pattern, text) = (after_any.clone(), rest.clone());
        }
    }
}
