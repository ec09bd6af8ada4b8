//! One copy of each name. A namespace, a UID or a condition's reason comes through the doors many times over.

use std::{cell::RefCell, collections::HashSet};

use bursar_decisions::Name;

thread_local! {
    static NAMES: RefCell<HashSet<Name>> = RefCell::default();
}

pub fn intern(text: &str) -> Name {
    NAMES.with_borrow_mut(|names| {
        if let Some(name) = names.get(text) {
            return name.clone();
        }
        if names.len() == names.capacity() {
            names.retain(|name| Name::strong_count(name) > Some(1));
            // Room for half as many again, so that sweeps take constant time for each name.
            names.reserve(names.len() / 2);
        }
        let name = Name::from(text);
        names.insert(name.clone());
        name
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_in_use_are_shared_and_the_rest_are_forgotten() {
        let kept = intern("kept");
        (0..10_000).for_each(|number| drop(intern(&number.to_string())));
        assert!(Name::ptr_eq(&kept, &intern("kept")));
        assert!(NAMES.with_borrow(HashSet::len) < 10);
    }
}
