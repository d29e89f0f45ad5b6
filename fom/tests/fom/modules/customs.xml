<?xml version="1.0"?>
<hla:objectModel xmlns:hla="http://standards.ieee.org/IEEE1516-2025" xmlns="http://standards.ieee.org/IEEE1516-2025">
  <objects>
    <objectClass>
      <name>HLAobjectRoot</name>
      <attribute><name>Owner</name></attribute>
      <objectClass>
        <name>Vessel</name>
        <directedInteraction><name>HLAinteractionRoot.Hail</name></directedInteraction>
        <attribute><name>Flag</name><transportation>Radio</transportation></attribute>
      </objectClass>
    </objectClass>
  </objects>
  <interactions>
    <interactionClass>
      <name>HLAinteractionRoot</name>
      <interactionClass>
        <name>Hail</name>
        <dimensions><dimension>Basin</dimension></dimensions>
        <interactionClass><name>Stop</name><order>TimeStamp</order></interactionClass>
      </interactionClass>
    </interactionClass>
  </interactions>
  <switches><serviceReporting isEnabled="1"/></switches>
</hla:objectModel>
