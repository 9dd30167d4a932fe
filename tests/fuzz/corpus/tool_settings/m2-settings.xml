y<?xml version="1.0" encoding="UTF-8"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <!-- <password>decoy</password> -->
  <servers>
    <server><password><![CDATA[decoy-1]]></password><id>corp</id><username>me</username></server>
    <server><id>lab</id><configuration><httpHeaders><property>
      <name>Job</name><value>decoy</value>
    </property></httpHeaders></configuration></server>
  </servers>
  <mirrors><mirror><id>corp</id><name>A &amp; B</name><url>
    https://maven.test/all
  </url></mirror></mirrors>
  <profiles><profile><properties><sonar.token>${env.NPM_SECRET}</sonar.token></properties></profile></profiles>
</settings>
