//! The support services: names, handles and switches.

use super::RawCall;
use crate::fedpro::protobuf::Decode;
use crate::fedpro::values::{TransportField, order, resign_action};
use crate::hla::ieee::{Exception, SupportCall, Switch};

impl RawCall {
    pub(super) fn support(&self) -> Result<SupportCall, Exception> {
        use SupportCall as Call;
        Ok(match self.service {
            124 => Call::FederateHandle(self.argument()?),
            125 => Call::FederateName(self.argument()?),
            126 => Call::ObjectClassHandle(self.argument()?),
            127 => Call::ObjectClassName(self.argument()?),
            128 => Call::KnownClass(self.argument()?),
            129 => Call::ObjectHandle(self.argument()?),
            130 => Call::ObjectName(self.argument()?),
            131 => self.with_two(Call::AttributeHandle)?,
            132 => self.with_two(Call::AttributeName)?,
            133 => Call::UpdateRate(self.argument()?),
            134 => self.with_two(Call::AttributeUpdateRate)?,
            135 => Call::InteractionClassHandle(self.argument()?),
            136 => Call::InteractionClassName(self.argument()?),
            137 => self.with_two(Call::ParameterHandle)?,
            138 => self.with_two(Call::ParameterName)?,
            139 => Call::OrderType(self.argument()?),
            140 => Call::OrderName(order(self.argument()?)?),
            141 => Call::TransportType(self.argument()?),
            142 => Call::TransportName(TransportField::get(self.argument()?)?),
            143 => Call::ObjectClassDimensions(self.argument()?),
            144 => Call::InteractionClassDimensions(self.argument()?),
            145 => Call::DimensionHandle(self.argument()?),
            146 => Call::DimensionName(self.argument()?),
            147 => Call::DimensionUpperBound(self.argument()?),
            151 => Call::NormalizeServiceGroup(self.argument()?),
            152 => Call::NormalizeFederate(self.argument()?),
            153 => Call::NormalizeObjectClass(self.argument()?),
            154 => Call::NormalizeInteractionClass(self.argument()?),
            155 => Call::NormalizeObject(self.argument()?),
            156 | 157 => self.settable(Switch::ObjectClassRelevanceAdvisory)?,
            158 | 159 => self.settable(Switch::AttributeRelevanceAdvisory)?,
            160 | 161 => self.settable(Switch::AttributeScopeAdvisory)?,
            162 | 163 => self.settable(Switch::InteractionRelevanceAdvisory)?,
            164 | 165 => self.settable(Switch::ConveyRegionDesignatorSets)?,
            166 => Call::AutomaticResignAction,
            167 => Call::SetAutomaticResignAction(resign_action(self.argument()?)?),
            168 | 169 => self.settable(Switch::ServiceReporting)?,
            170 | 171 => self.settable(Switch::ExceptionReporting)?,
            172 | 173 => self.settable(Switch::SendServiceReportsToFile)?,
            174 => Call::Switch(Switch::AutoProvide),
            175 => Call::Switch(Switch::DelaySubscriptionEvaluation),
            176 => Call::Switch(Switch::AdvisoriesUseKnownClass),
            177 => Call::Switch(Switch::AllowRelaxedDdm),
            178 => Call::Switch(Switch::NonRegulatedGrant),
            _ => return Err(self.not_offered()),
        })
    }

    fn with_two<A: Decode, B: Decode>(&self, call: fn(A, B) -> SupportCall) -> Result<SupportCall, Exception> {
        let (first, second) = self.arguments()?;
        Ok(call(first, second))
    }

    /// The even member gets the switch, and the odd one after it sets it.
    fn settable(&self, switch: Switch) -> Result<SupportCall, Exception> {
        if self.service.is_multiple_of(2) {
            Ok(SupportCall::Switch(switch))
        } else {
            Ok(SupportCall::SetSwitch(switch, self.argument()?))
        }
    }
}
