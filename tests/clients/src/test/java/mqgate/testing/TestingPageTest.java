package mqgate.testing;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import javax.tools.ToolProvider;
import mqgate.support.Child;
import mqgate.support.Gateway;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;

/** Makes a project from the code blocks of docs/testing.md, and runs the commands of that page's CI job in it. */
class TestingPageTest {
    private String page;

    /** Stands in for Maven, which would only add its time: it runs the page's compiled test with JUnit. */
    static final class Verify {
        public static void main(String[] arguments) {
            SummaryGeneratingListener listener = new SummaryGeneratingListener();
            LauncherFactory.create().execute(LauncherDiscoveryRequestBuilder.request()
                    .selectors(DiscoverySelectors.selectClass("OrdersTest")).build(), listener);
            listener.getSummary().printFailuresTo(new PrintWriter(System.out, true));
            System.out.println("JUnit passed " + listener.getSummary().getTestsSucceededCount());
            System.exit((int) listener.getSummary().getTotalFailureCount());
        }
    }

    @Test
    void theJobPasses(@TempDir Path project) throws Exception {
        page = Files.readString(Path.of(System.getProperty("mqgate.root"), "docs/testing.md"));
        Files.writeString(project.resolve("queues.mqsc"), block("mqsc"));
        Files.writeString(Files.createDirectory(project.resolve("scenarios")).resolve("prices.scenario"),
                block("scenario"));
        Path source = Files.writeString(project.resolve("OrdersTest.java"), block("java"));
        String classes = System.getProperty("java.class.path");
        assertEquals(0, ToolProvider.getSystemJavaCompiler()
                .run(null, null, null, "-proc:none", "-cp", classes, source.toString()));
        Files.writeString(project.resolve("mvnw"), "#!/bin/sh\nexec \"$JAVA\" -XX:TieredStopAtLevel=1 '"
                + Verify.class.getName() + "'\n").toFile().setExecutable(true);

        List<String> commands = Pattern.compile("- run: (.*)").matcher(block("yaml")).results()
                .map(found -> found.group(1)).toList();
        Child job = Child.start("job", project, Map.of(
                "PATH", Gateway.binary().getParent() + File.pathSeparator + System.getenv("PATH"),
                "JAVA", Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "CLASSPATH", project + File.pathSeparator + classes,
                "TMPDIR", project.toString()), List.of("sh", "-ec", String.join("\n", commands)));
        assertEquals(0, job.awaitExit(), job.log());
        assertTrue(job.log().contains("JUnit passed 2"), job.log());
        assertTrue(Files.readString(project.resolve("target/scenarios.xml")).contains("tests=\"1\" failures=\"0\""));
    }

    private String block(String language) {
        String[] parts = page.split("```" + language + "\n");
        assertEquals(2, parts.length, "the page has one block of " + language);
        return parts[1].substring(0, parts[1].indexOf("```"));
    }
}
