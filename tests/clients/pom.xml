<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mqgate</groupId>
  <artifactId>client-tests</artifactId>
  <version>0</version>
  <description>Tests of the mqgate binary with the vendors' own clients and brokers</description>

  <properties>
    <ibm.client.artifact>com.ibm.mq.allclient</ibm.client.artifact>
    <ibm.client.version>10.0.1.0</ibm.client.version>
    <activemq.version>5.19.1</activemq.version>
    <test.sources>${project.basedir}/src/test/java</test.sources>
    <output>${project.basedir}/target</output>
    <!-- They need the adapter's jar: see the profile weblogic. -->
    <left.out.tests>mqgate/weblogic/**</left.out.tests>
    <adapter.jar>${project.basedir}/../../adapters/weblogic/target/mqgate-weblogic.jar</adapter.jar>
    <forks>3</forks>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencyManagement>
    <dependencies>
      <!-- The RabbitMQ and MQTT clients each bring a Netty, and a mix of the two fails. -->
      <dependency>
        <groupId>io.netty</groupId>
        <artifactId>netty-bom</artifactId>
        <version>4.2.21.Final</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>com.ibm.mq</groupId>
      <artifactId>${ibm.client.artifact}</artifactId>
      <version>${ibm.client.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.rabbitmq</groupId>
      <artifactId>amqp-client</artifactId>
      <version>5.38.0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.hivemq</groupId>
      <artifactId>hivemq-mqtt-client</artifactId>
      <version>1.4.2</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>6.1.3</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.platform</groupId>
      <artifactId>junit-platform-suite</artifactId>
      <version>6.1.3</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-nop</artifactId>
      <version>1.7.36</version>
      <scope>test</scope>
    </dependency>
    <!-- With its client. -->
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-broker</artifactId>
      <version>${activemq.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${output}</directory>
    <testSourceDirectory>${test.sources}</testSourceDirectory>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <!-- The manifest of IBM's jar names jars that Maven keeps elsewhere. -->
            <arg>-Xlint:-path</arg>
            <!-- Its PCF classes have annotations from a library that it does not bring. -->
            <arg>-Xlint:-classfile</arg>
            <arg>-Werror</arg>
          </compilerArgs>
          <testExcludes>
            <testExclude>${left.out.tests}</testExclude>
          </testExcludes>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.6</version>
        <configuration>
          <!-- IBM's client writes its logs and failure records to the working directory. Forks would race to make one. -->
          <workingDirectory>${project.build.directory}/run-${surefire.forkNumber}</workingDirectory>
          <!-- As in applications, its own assertions are off: one can fail when a read-ahead consumer gains a listener. -->
          <argLine>-da:com.ibm... -Dmqgate.fork=${surefire.forkNumber} -Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1</argLine>
          <!-- Many tests wait for a timer, so one JVM would leave the cores idle. -->
          <forkCount>${forks}</forkCount>
          <!-- AllBridgesTest runs these, and starts first since it is the longest. -->
          <excludes>
            <exclude>mqgate/bridges/**</exclude>
            <exclude>**/*$*</exclude>
          </excludes>
          <runOrder>alphabetical</runOrder>
          <failIfNoTests>true</failIfNoTests>
          <systemPropertyVariables>
            <ibm.client.version>${ibm.client.version}</ibm.client.version>
            <mqgate.root>${project.basedir}/../..</mqgate.root>
          </systemPropertyVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <version>3.6.0</version>
        <configuration>
          <configLocation>checkstyle.xml</configLocation>
          <includeTestSourceDirectory>true</includeTestSourceDirectory>
          <sourceDirectories>
            <sourceDirectory>${project.basedir}/../../adapters/weblogic/src</sourceDirectory>
            <sourceDirectory>${project.basedir}/../../benches/peers</sourceDirectory>
            <sourceDirectory>${project.basedir}/../../benches/src</sourceDirectory>
            <sourceDirectory>${project.basedir}/src/test/jakarta</sourceDirectory>
          </sourceDirectories>
        </configuration>
        <dependencies>
          <dependency>
            <groupId>com.puppycrawl.tools</groupId>
            <artifactId>checkstyle</artifactId>
            <version>12.3.1</version>
          </dependency>
        </dependencies>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- Adds the tests of the WebLogic adapter, whose jar must have been built. -->
    <profile>
      <id>weblogic</id>
      <properties>
        <left.out.tests>none</left.out.tests>
      </properties>
      <dependencies>
        <dependency>
          <groupId>mqgate</groupId>
          <artifactId>mqgate-weblogic</artifactId>
          <version>0.1.0</version>
          <scope>system</scope>
          <systemPath>${adapter.jar}</systemPath>
        </dependency>
      </dependencies>
    </profile>
    <!-- The same tests with Jakarta's package names, and those that need Jakarta Messaging. -->
    <profile>
      <id>jakarta</id>
      <properties>
        <ibm.client.artifact>com.ibm.mq.jakarta.client</ibm.client.artifact>
        <activemq.version>6.3.3</activemq.version>
        <output>${project.basedir}/target/jakarta</output>
        <test.sources>${output}/sources</test.sources>
      </properties>
      <dependencies>
        <dependency>
          <groupId>org.springframework</groupId>
          <artifactId>spring-context</artifactId>
          <version>7.1.0</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>org.springframework</groupId>
          <artifactId>spring-jms</artifactId>
          <version>7.1.0</version>
          <scope>test</scope>
        </dependency>
      </dependencies>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-antrun-plugin</artifactId>
            <version>3.2.0</version>
            <executions>
              <execution>
                <phase>generate-test-sources</phase>
                <goals>
                  <goal>run</goal>
                </goals>
                <configuration>
                  <target>
                    <copy todir="${test.sources}" encoding="UTF-8">
                      <fileset dir="src/test/java"/>
                      <fileset dir="src/test/jakarta"/>
                      <filterchain>
                        <replacestring from="javax.jms." to="jakarta.jms."/>
                        <replacestring from="com.ibm.mq.jms." to="com.ibm.mq.jakarta.jms."/>
                        <replaceregex pattern="(com.ibm.msg.client).(jms|wmq)" replace="\1.jakarta.\2"/>
                      </filterchain>
                    </copy>
                  </target>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
