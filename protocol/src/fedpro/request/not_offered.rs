//! The services that Tagline does not offer.

use super::RawCall;
use crate::hla::ieee::{Exception, ExceptionKind};

impl RawCall {
    /// An exception that names the service, and the group that it belongs to.
    pub(super) fn not_offered(&self) -> Exception {
        let reason = if let Some(service) = save_and_restore(self.service) {
            format!("{service} is not offered: Tagline has no save and restore")
        } else if let Some(service) = data_distribution(self.service) {
            format!("{service} is not offered: Tagline has no data distribution management")
        } else {
            format!("call {} is no service of IEEE 1516.1-2025", self.service)
        };
        ExceptionKind::RTIinternalError.because(reason)
    }
}

fn save_and_restore(service: u32) -> Option<&'static str> {
    Some(match service {
        23 | 24 => "requestFederationSave",
        25 => "federateSaveBegun",
        26 => "federateSaveComplete",
        27 => "federateSaveNotComplete",
        28 => "abortFederationSave",
        29 => "queryFederationSaveStatus",
        30 => "requestFederationRestore",
        31 => "federateRestoreComplete",
        32 => "federateRestoreNotComplete",
        33 => "abortFederationRestore",
        34 => "queryFederationRestoreStatus",
        _ => return None,
    })
}

fn data_distribution(service: u32) -> Option<&'static str> {
    Some(match service {
        109 => "createRegion",
        110 => "commitRegionModifications",
        111 => "deleteRegion",
        112 | 113 => "registerObjectInstanceWithRegions",
        114 => "associateRegionsForUpdates",
        115 => "unassociateRegionsForUpdates",
        116 | 117 => "subscribeObjectClassAttributesWithRegions",
        118 => "unsubscribeObjectClassAttributesWithRegions",
        119 => "subscribeInteractionClassWithRegions",
        120 => "unsubscribeInteractionClassWithRegions",
        121 | 122 => "sendInteractionWithRegions",
        123 => "requestAttributeValueUpdateWithRegions",
        148 => "getDimensionHandleSet",
        149 => "getRangeBounds",
        150 => "setRangeBounds",
        _ => return None,
    })
}
