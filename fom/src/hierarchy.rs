//! A tree of classes whose members are inherited: object classes with attributes, or interaction classes with
//! parameters.

use std::iter::successors;
use std::sync::Arc;

use foldhash::HashMap;

use crate::Handle;

/// A class with the handle type `C`, whose members have the handle type `M`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Class<C, M> {
    /// The last part of the class's name.
    pub name: Arc<str>,
    /// The superclass, which only the root lacks.
    pub parent: Option<C>,
    /// The direct subclasses, in the order of their handles.
    pub subclasses: Vec<C>,
    /// The members that the class itself declares, in the order of their handles.
    pub declared: Vec<M>,
    subclass_names: HashMap<Arc<str>, C>,
    member_names: HashMap<Arc<str>, M>,
}

impl<C, M> Class<C, M> {
    fn new(name: Arc<str>, parent: Option<C>) -> Self {
        Self {
            name,
            parent,
            subclasses: Vec::new(),
            declared: Vec::new(),
            subclass_names: HashMap::default(),
            member_names: HashMap::default(),
        }
    }
}

/// An attribute or a parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member<C> {
    /// Its name.
    pub name: Arc<str>,
    /// The class that declares it.
    pub class: C,
}

/// All classes of one kind, and their members. A handle that is not in it gives `None`, `false` or nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hierarchy<C, M> {
    classes: Vec<Class<C, M>>,
    members: Vec<Member<C>>,
}

impl<C: Handle, M: Handle> Hierarchy<C, M> {
    pub(crate) fn new(root: &str) -> Self {
        Self { classes: vec![Class::new(root.into(), None)], members: Vec::new() }
    }

    /// The class with a handle.
    pub fn class(&self, class: C) -> Option<&Class<C, M>> {
        self.classes.get(class.index())
    }

    /// The member with a handle.
    pub fn member(&self, member: M) -> Option<&Member<C>> {
        self.members.get(member.index())
    }

    /// The number of classes, which is also the highest handle of a class.
    pub fn class_count(&self) -> usize {
        self.classes.len()
    }

    /// The number of members, which is also the highest handle of a member.
    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    /// The class with a dotted name, which may leave out the root.
    pub fn find(&self, name: &str) -> Option<C> {
        let mut parts = name.split('.').peekable();
        parts.next_if_eq(&&*self.classes[0].name);
        parts.try_fold(C::at(0), |class, part| self.find_subclass(class, part))
    }

    /// The member of that name which a class declares or inherits.
    pub fn find_member(&self, class: C, name: &str) -> Option<M> {
        self.lineage(class).find_map(|class| self.find_declared(class, name))
    }

    /// The dotted name of a class, from the root on.
    pub fn full_name(&self, class: C) -> Option<String> {
        self.class(class)?;
        let mut parts: Vec<&str> = self.lineage(class).map(|class| &*self.classes[class.index()].name).collect();
        parts.reverse();
        Some(parts.join("."))
    }

    /// A class, then its superclasses up to the root.
    pub fn lineage(&self, class: C) -> impl Iterator<Item = C> {
        successors(self.class(class).map(|_| class), |class| self.classes[class.index()].parent)
    }

    /// A class, then all classes below it.
    pub fn subtree(&self, class: C) -> impl Iterator<Item = C> {
        let mut pending = Vec::from_iter(self.class(class).map(|_| class));
        std::iter::from_fn(move || {
            let class = pending.pop()?;
            pending.extend(self.classes[class.index()].subclasses.iter().rev());
            Some(class)
        })
    }

    /// Whether `class` is `ancestor` or lies below it.
    pub fn is_a(&self, class: C, ancestor: C) -> bool {
        self.lineage(class).any(|class| class == ancestor)
    }

    /// The members that a class declares, then those that it inherits.
    pub fn members(&self, class: C) -> impl Iterator<Item = M> {
        self.lineage(class).flat_map(|class| self.classes[class.index()].declared.iter().copied())
    }

    /// Whether a class declares or inherits a member.
    pub fn has_member(&self, class: C, member: M) -> bool {
        self.member(member).is_some_and(|member| self.is_a(class, member.class))
    }

    fn find_subclass(&self, class: C, name: &str) -> Option<C> {
        self.classes[class.index()].subclass_names.get(name).copied()
    }

    fn find_declared(&self, class: C, name: &str) -> Option<M> {
        self.classes[class.index()].member_names.get(name).copied()
    }

    /// A member whose class also inherits one of that name, and the inherited one.
    pub(crate) fn find_redeclared(&self) -> Option<(M, M)> {
        self.members.iter().enumerate().find_map(|(index, member)| {
            let parent = self.classes[member.class.index()].parent?;
            Some((M::at(index), self.find_member(parent, &member.name)?))
        })
    }

    /// The subclass of that name, which is added if it is new.
    pub(crate) fn add_class(&mut self, parent: C, name: &Arc<str>) -> C {
        if let Some(known) = self.find_subclass(parent, name) {
            return known;
        }
        let handle = C::at(self.classes.len());
        self.classes.push(Class::new(name.clone(), Some(parent)));
        let parent = &mut self.classes[parent.index()];
        parent.subclasses.push(handle);
        parent.subclass_names.insert(name.clone(), handle);
        handle
    }

    /// The member of that name which the class declares. It is added if it is new.
    pub(crate) fn add_member(&mut self, class: C, name: &Arc<str>) -> M {
        if let Some(known) = self.find_declared(class, name) {
            return known;
        }
        let handle = M::at(self.members.len());
        self.members.push(Member { name: name.clone(), class });
        let class = &mut self.classes[class.index()];
        class.declared.push(handle);
        class.member_names.insert(name.clone(), handle);
        handle
    }
}
