package mqgate;

import org.junit.platform.suite.api.SelectPackages;
import org.junit.platform.suite.api.Suite;

/** Keeps the bridge tests in one JVM, so that RabbitMQ is started once. */
@Suite(failIfNoTests = false)
@SelectPackages("mqgate.bridges")
class AllBridgesTest {
}
