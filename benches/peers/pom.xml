<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mqgate</groupId>
  <artifactId>benchmark-peers</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <description>The products that mqgate is measured beside. Each profile has what one of them needs.</description>

  <properties>
    <activemq.version>6.3.3</activemq.version>
    <artemis.version>2.40.0</artemis.version>
    <camel.version>4.22.3</camel.version>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>classic</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.activemq</groupId>
          <artifactId>activemq-kahadb-store</artifactId>
          <version>${activemq.version}</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>artemis</id>
      <dependencies>
        <!-- The distribution, whose own command writes the default configuration. -->
        <dependency>
          <groupId>org.apache.activemq</groupId>
          <artifactId>apache-artemis</artifactId>
          <version>${artemis.version}</version>
          <type>tar.gz</type>
          <classifier>bin</classifier>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>camel</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.camel</groupId>
          <artifactId>camel-core</artifactId>
          <version>${camel.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.camel</groupId>
          <artifactId>camel-jms</artifactId>
          <version>${camel.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.activemq</groupId>
          <artifactId>activemq-client</artifactId>
          <version>${activemq.version}</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
