//! The built-in MIM: the names of the management classes of IEEE 1516-2010, and of the attributes that 2025 adds.
//!
//! It gives no order or transportation, so a module that repeats either edition's MIM does not conflict with it.

use crate::module::{ClassDeclaration, Declaration};
use crate::{Module, ObjectModel};

pub(crate) fn standard() -> Module {
    let mut mim = Module::new(ObjectModel::STANDARD_MIM);
    add_outline(&mut mim.objects, include_str!("objects.txt"));
    add_outline(&mut mim.interactions, include_str!("interactions.txt"));
    mim.dimensions = ["HLAfederate", "HLAserviceGroup"].map(Declaration::named).into();
    mim
}

/// Adds the classes of an outline. A word that ends in a colon is the dotted name of a class, and the words after it
/// are its members. A name that starts with a dot continues the last one that did not.
fn add_outline(root: &mut ClassDeclaration, outline: &str) {
    let mut base = "";
    let mut class = String::new();
    for word in outline.split_whitespace() {
        match word.strip_suffix(':') {
            Some(name) if name.starts_with('.') => class = format!("{base}{name}"),
            Some(name) => {
                base = name;
                class = name.to_owned();
            }
            None => root.descend(&class).members.push(Declaration::named(word)),
        }
        root.descend(&class);
    }
}
