package mqgate.support;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The real binary in dev mode, with a directory and ports of its own that it keeps across restarts. */
public final class Gateway implements Endpoint, AutoCloseable {
    private static final Pattern READY = Pattern.compile("INFO ready\\b");
    private static final String SYNC_TRACE = "syncs.trace";

    private final Path directory = Scratch.create("gateway");
    private final int mqPort = Ports.free();
    private final int httpPort = Ports.free();
    private final int openWirePort = Ports.free();
    private final List<Child> runs = new ArrayList<>();
    private final Map<String, String> environment = new HashMap<>();

    /** What happens to the journal's commit syncs, which are the process's only {@code fdatasync} calls. */
    public record Syncs(String injection) {
        public static final Syncs NORMAL = new Syncs("");

        public static Syncs heldFor(Duration delay) {
            return new Syncs("delay_enter=" + delay.toMillis() + "ms");
        }

        /** Holds one in so many of each thread's syncs, so that the disk first seems quick. */
        public Syncs oneIn(int count) {
            return new Syncs(injection + ":when=" + count + "+" + count);
        }

        /** Each thread's syncs are numbered from 1. */
        public static Syncs failingFrom(int number) {
            return new Syncs("error=EIO:when=" + number + "+");
        }
    }

    private Gateway() throws IOException {
    }

    public static Gateway start() throws IOException {
        return start("", "");
    }

    /** The TOML text is added to a file that sets {@code dev}, {@code data_dir} and {@code mqsc}. */
    public static Gateway start(String toml, String mqsc) throws IOException {
        return start(toml, mqsc, Syncs.NORMAL);
    }

    public static Gateway start(String toml, String mqsc, Syncs syncs) throws IOException {
        Gateway gateway = new Gateway();
        gateway.configure(toml, mqsc);
        gateway.restart(syncs);
        return gateway;
    }

    /** MQGATE_BIN, or else the debug build. A relative path starts at the root of the repository. */
    public static Path binary() {
        String path = System.getenv().getOrDefault("MQGATE_BIN", "target/debug/mqgate");
        return Path.of(System.getProperty("mqgate.root", "")).resolve(path).toAbsolutePath().normalize();
    }

    /** Replaces the configuration that the next start reads. */
    public void configure(String toml, String mqsc) throws IOException {
        Files.writeString(directory.resolve("objects.mqsc"), "ALTER QMGR DESCR(TESTS)\n" + mqsc);
        Files.writeString(directory.resolve("mqgate.toml"),
                "dev = true\ndata_dir = \"data\"\nmqsc = [\"objects.mqsc\"]\n" + toml);
    }

    /** Replaces the configuration, sends SIGHUP, and waits until the gateway has taken it. */
    public void reload(String toml, String mqsc) throws IOException {
        configure(toml, mqsc);
        int before = logLines("INFO reloaded").size();
        signal("HUP");
        Await.until("the gateway has reloaded", () -> logLines("INFO reloaded").size() > before);
    }

    /** Variables for the next start, and for commands. */
    public Map<String, String> environment() {
        return environment;
    }

    /** Starts again on the same ports and data, after a kill if it still runs. */
    public void restart() {
        restart(Syncs.NORMAL);
    }

    public void restart(Syncs syncs) {
        List<String> command = new ArrayList<>();
        if (!syncs.equals(Syncs.NORMAL)) {
            // With -D the gateway stays our direct child, so signals and the exit status are its own.
            command.addAll(List.of("strace", "-D", "-f", "--seccomp-bpf", "-o", SYNC_TRACE,
                    "-e", "trace=fdatasync", "-e", "inject=fdatasync:" + syncs.injection()));
        }
        restartUnder(command);
    }

    /** The wrapper is a command that becomes the gateway, such as taskset. */
    public void restartUnder(List<String> wrapper) {
        runs.forEach(Child::kill);
        List<String> command = new ArrayList<>(wrapper);
        command.addAll(List.of(binary().toString(), "serve", "--config", "mqgate.toml",
                "--listen-mq", Ports.HOST + ":" + mqPort, "--listen-http", Ports.HOST + ":" + httpPort,
                "--listen-openwire", Ports.HOST + ":" + openWirePort));
        Child run = Child.start("mqgate", directory, environment, command);
        runs.add(run);
        run.awaitReady(() -> READY.matcher(run.log()).find());
    }

    /** Runs a command of the binary against this gateway, and returns what it printed. It must succeed. */
    public String run(String... arguments) {
        List<String> command = new ArrayList<>(List.of(binary().toString()));
        command.addAll(List.of(arguments));
        command.add("--url=" + Ports.HOST + ":" + httpPort);
        return Child.run(directory, environment, command);
    }

    public void signal(String signal) {
        current().signal(signal);
    }

    /** Sends SIGKILL and waits for the end. */
    public void kill() {
        current().kill();
    }

    /** Sends SIGTERM and returns the exit status. */
    public int terminate() {
        return current().terminate();
    }

    public int awaitExit() {
        return current().awaitExit();
    }

    @Override
    public int port() {
        return mqPort;
    }

    public int httpPort() {
        return httpPort;
    }

    public int openWirePort() {
        return openWirePort;
    }

    public Path directory() {
        return directory;
    }

    public ProcessHandle process() {
        return current().handle();
    }

    /** The log since the last start. */
    public String log() {
        return current().log();
    }

    /** Waits for a line of the log that holds every fragment, and returns it. */
    public String awaitLog(String... fragments) {
        Await.until("the log has a line with " + List.of(fragments), () -> !logLines(fragments).isEmpty());
        return logLines(fragments).get(0);
    }

    public List<String> logLines(String... fragments) {
        return log().lines().filter(line -> Stream.of(fragments).allMatch(line::contains)).toList();
    }

    /** How many syncs have succeeded since a start with held or failing syncs. */
    public long completedSyncs() throws IOException {
        return Files.readAllLines(directory.resolve(SYNC_TRACE)).stream().filter(line -> line.contains("= 0")).count();
    }

    /** A figure of the process's memory in bytes, by its name in {@code /proc}, such as VmHWM. */
    public long memory(String name) throws IOException {
        String line = Files.readAllLines(Path.of("/proc", Long.toString(process().pid()), "status")).stream()
                .filter(candidate -> candidate.startsWith(name + ":")).findFirst().orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", "")) * 1024;
    }

    private Child current() {
        return runs.get(runs.size() - 1);
    }

    @Override
    public void close() {
        kill();
        Scratch.delete(directory);
    }
}
