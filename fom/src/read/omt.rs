//! The parts of the object model template (IEEE 1516.2-2010 and 2025) that an RTI needs. Data types are not among them.

use std::sync::Arc;

use tagline_protocol::hla::Order;
use tagline_protocol::hla::ieee::{ResignAction, Switch};

use super::document::{Document, Element};
use crate::module::{ClassDeclaration, Declaration};
use crate::switches::Switches;
use crate::{Error, Module};

const SWITCHES: [(&str, Switch); 14] = [
    ("advisoriesUseKnownClass", Switch::AdvisoriesUseKnownClass),
    ("allowRelaxedDDM", Switch::AllowRelaxedDdm),
    ("attributeRelevanceAdvisory", Switch::AttributeRelevanceAdvisory),
    ("attributeScopeAdvisory", Switch::AttributeScopeAdvisory),
    ("autoProvide", Switch::AutoProvide),
    ("conveyProducingFederate", Switch::ConveyProducingFederate),
    ("conveyRegionDesignatorSets", Switch::ConveyRegionDesignatorSets),
    ("delaySubscriptionEvaluation", Switch::DelaySubscriptionEvaluation),
    ("exceptionReporting", Switch::ExceptionReporting),
    ("interactionRelevanceAdvisory", Switch::InteractionRelevanceAdvisory),
    ("nonRegulatedGrant", Switch::NonRegulatedGrant),
    ("objectClassRelevanceAdvisory", Switch::ObjectClassRelevanceAdvisory),
    ("sendServiceReportsToFile", Switch::SendServiceReportsToFile),
    ("serviceReporting", Switch::ServiceReporting),
];

const RESIGN_ACTIONS: [(&str, ResignAction); 6] = [
    ("UnconditionallyDivestAttributes", ResignAction::Divest),
    ("DeleteObjects", ResignAction::DeleteObjects),
    ("CancelPendingOwnershipAcquisitions", ResignAction::CancelAcquisitions),
    ("DeleteObjectsThenDivest", ResignAction::DeleteThenDivest),
    ("CancelThenDeleteThenDivest", ResignAction::CancelThenDeleteThenDivest),
    ("NoAction", ResignAction::NoAction),
];

const BOOLEANS: [(&str, bool); 4] = [("true", true), ("false", false), ("1", true), ("0", false)];

const ORDERS: [(&str, Order); 2] =
    [(Order::Receive.name(), Order::Receive), (Order::Timestamp.name(), Order::Timestamp)];

/// Reads a module from its text.
pub(super) fn read(name: &str, text: &str) -> Result<Module, Error> {
    let (mut document, root) = Document::open(name, text)?;
    let namespace = document.namespace();
    if root.name() != "objectModel" || !(namespace.is_empty() || namespace.contains("IEEE1516")) {
        let cause = format!(
            "the root is <{:.80}> in namespace \"{namespace:.80}\", not an IEEE 1516 <objectModel>",
            root.name()
        );
        return Err(root.place.invalid(cause));
    }
    let mut module = Module::new(name);
    while let Some(table) = document.next_child(&root)? {
        let document = &mut document;
        match table.name() {
            "objects" => read_root(document, &table, "objectClass", &mut module.objects)?,
            "interactions" => read_root(document, &table, "interactionClass", &mut module.interactions)?,
            "dimensions" => read_rows(document, &table, "dimension", &mut module.dimensions)?,
            "transportations" => read_rows(document, &table, "transportation", &mut module.transportations)?,
            "updateRates" => read_rows(document, &table, "updateRate", &mut module.update_rates)?,
            "switches" => read_switches(document, &table, &mut module.switches)?,
            _ => {}
        }
    }
    document.close()?;
    Ok(module)
}

fn read_root(document: &mut Document, table: &Element, kind: &str, root: &mut ClassDeclaration) -> Result<(), Error> {
    while let Some(element) = document.next_child(table)? {
        if element.name() != kind {
            return Err(element.place.invalid(format!(
                "<{}> holds <{:.80}>, not <{kind}>",
                table.name(),
                element.name()
            )));
        }
        let class = read_class(document, &element)?;
        if class.class.name != root.class.name {
            let cause = format!("class {} must lie inside {}", class.class.name, root.class.name);
            return Err(element.place.invalid(cause));
        }
        if root.class.line > 0 {
            return Err(element.place.invalid(format!("{} is declared twice", root.class.name)));
        }
        *root = class;
    }
    Ok(())
}

fn read_rows(document: &mut Document, table: &Element, kind: &str, rows: &mut Vec<Declaration>) -> Result<(), Error> {
    while let Some(element) = document.next_child(table)? {
        if element.name() == kind {
            rows.push(read_declaration(document, &element, &mut Vec::new())?);
        }
    }
    Ok(())
}

fn read_class(document: &mut Document, element: &Element) -> Result<ClassDeclaration, Error> {
    let mut class = ClassDeclaration::default();
    while let Some(child) = document.next_child(element)? {
        match (element.name(), child.name()) {
            (kind, name) if kind == name => class.subclasses.push(read_class(document, &child)?),
            ("objectClass", "attribute") | ("interactionClass", "parameter") => {
                class.members.push(read_declaration(document, &child, &mut class.dimensions)?);
            }
            ("objectClass", "directedInteraction") => {
                class.directed_interactions.push(read_declaration(document, &child, &mut Vec::new())?);
            }
            (kind, name @ ("objectClass" | "interactionClass" | "attribute" | "parameter")) => {
                return Err(child.place.invalid(format!("<{kind}> cannot hold <{name}>")));
            }
            _ => read_property(document, &child, &mut class.class, &mut class.dimensions)?,
        }
    }
    class.class = finish(element, class.class)?;
    if class.class.name.contains('.') {
        return Err(element.place.invalid(format!("the name of class {} holds a period", class.class.name)));
    }
    Ok(class)
}

/// Reads an element that has a name and properties, and adds the dimensions that it uses to `dimensions`.
fn read_declaration(
    document: &mut Document,
    element: &Element,
    dimensions: &mut Vec<Arc<str>>,
) -> Result<Declaration, Error> {
    let mut declaration = Declaration::default();
    while let Some(child) = document.next_child(element)? {
        read_property(document, &child, &mut declaration, dimensions)?;
    }
    finish(element, declaration)
}

fn finish(element: &Element, declaration: Declaration) -> Result<Declaration, Error> {
    if declaration.name.is_empty() {
        let kind = element.name();
        return Err(element
            .place
            .invalid(format!("<{kind}> has no <name> element, which IEEE 1516-2010 and later need")));
    }
    Ok(Declaration { line: element.place.line, ..declaration })
}

fn read_property(
    document: &mut Document,
    element: &Element,
    declaration: &mut Declaration,
    dimensions: &mut Vec<Arc<str>>,
) -> Result<(), Error> {
    let property = element.name();
    if property == "dimensions" {
        while let Some(dimension) = document.next_child(element)? {
            if dimension.name() == "dimension" {
                dimensions.push(document.text(&dimension)?.into());
            }
        }
    }
    if !matches!(property, "name" | "order" | "transportation" | "upperBound" | "rate") {
        return Ok(());
    }
    let text = document.text(element)?;
    let not_a_number = || element.place.invalid(format!("<{property}> is \"{text}\", not a number from 0 up"));
    match property {
        "name" => declaration.name = text.into(),
        // The template's way to say "not applicable".
        _ if text.is_empty() || text == "NA" => {}
        "order" => declaration.order = Some(choose(element, &text, &ORDERS)?),
        "transportation" => declaration.transportation = Some(text.into()),
        "upperBound" => declaration.value = Some(text.parse().map_err(|_| not_a_number())?),
        _ => {
            let rate = text.parse().ok().filter(|rate: &f64| rate.is_finite() && rate.is_sign_positive());
            declaration.value = Some(rate.ok_or_else(not_a_number)?.to_bits());
        }
    }
    Ok(())
}

fn read_switches(document: &mut Document, table: &Element, switches: &mut Switches) -> Result<(), Error> {
    while let Some(element) = document.next_child(table)? {
        if let Some(&(_, switch)) = SWITCHES.iter().find(|(name, _)| *name == element.name())
            && let Some(value) = element.attribute("isEnabled")?
        {
            switches.values.insert(switch, choose(&element, &value, &BOOLEANS)?);
        } else if element.name() == "automaticResignAction"
            && let Some(value) = element.attribute("resignAction")?
        {
            switches.automatic_resign_action = Some(choose(&element, &value, &RESIGN_ACTIONS)?);
        }
    }
    Ok(())
}

/// The choice that `text` names, in any letter case.
fn choose<T: Copy>(element: &Element, text: &str, choices: &[(&str, T)]) -> Result<T, Error> {
    if let Some(&(_, choice)) = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
        return Ok(choice);
    }
    let names = Vec::from_iter(choices.iter().map(|&(name, _)| name)).join(", ");
    Err(element.place.invalid(format!("<{}> is \"{text:.80}\", not one of {names}", element.name())))
}
