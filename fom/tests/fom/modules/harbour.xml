<?xml version="1.0" encoding="UTF-8"?>
<objectModel xmlns="http://standards.ieee.org/IEEE1516-2010" xmlns:x="urn:example:extension">
  <modelIdentification><name>Harbour</name></modelIdentification>
  <objects>
    <objectClass>
      <name>HLAobjectRoot</name>
      <objectClass>
        <name>Vessel</name>
        <x:name>Not the name</x:name>
        <attribute>
          <name>Position</name>
          <dimensions><dimension>Basin</dimension></dimensions>
          <transportation>HLAbestEffort</transportation>
          <order>TimeStamp</order>
        </attribute>
        <objectClass>
          <name>Fähre</name>
          <attribute><name> Cars<!-- on deck -->&amp;<![CDATA[Van]]>&#115; </name><transportation>Radio</transportation></attribute>
        </objectClass>
      </objectClass>
    </objectClass>
  </objects>
  <interactions>
    <interactionClass>
      <name>HLAinteractionRoot</name>
      <interactionClass>
        <name>Hail</name><transportation>HLAreliable</transportation><order>Receive</order>
        <parameter><name>Text</name><dataType>HLAunicodeString</dataType></parameter>
      </interactionClass>
    </interactionClass>
  </interactions>
  <dimensions><dimension><name>Basin</name><upperBound>12</upperBound></dimension></dimensions>
  <transportations><transportation><name>Radio</name><reliable>No</reliable></transportation></transportations>
  <switches>
    <autoProvide isEnabled="true"/>
    <serviceReporting isEnabled="false"/>
    <automaticResignAction resignAction="DeleteObjects"/>
  </switches>
  <updateRates><updateRate><name>Slow</name><rate>0.5</rate></updateRate></updateRates>
</objectModel>
