package mqgate.support;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** A real PostgreSQL with its default durability, which the tests of one JVM share. */
public final class Postgres {
    /** Owns the databases, and has no other privilege. */
    private static final String OWNER = "mqgate";
    private static final String NOBODY = "65534";
    private static final boolean IS_ROOT = System.getProperty("user.name").equals("root");
    private static Postgres shared;

    /** Not under the working directory, which an unprivileged user may be unable to reach. */
    private final Path home = Files.createTempDirectory("mqgate-postgres-");
    private final int port = Ports.free();
    private volatile Child server;
    private int databases;

    /** The signals for PostgreSQL's modes of shutdown. After an immediate one it recovers as from a crash. */
    public enum Shutdown {
        FAST("INT"), IMMEDIATE("QUIT");

        private final String signal;

        Shutdown(String signal) {
            this.signal = signal;
        }
    }

    private Postgres() throws IOException {
        if (IS_ROOT) {
            Files.setAttribute(home, "unix:uid", Integer.valueOf(NOBODY));
        }
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            if (server != null && server.handle().isAlive()) {
                stop(Shutdown.IMMEDIATE);
            }
            Scratch.delete(home);
        }));
        Child.run(home, unprivileged("initdb", "--pgdata=data", "--username=postgres", "--auth=trust",
                "--encoding=UTF8", "--locale=C", "--no-sync"));
        start();
        query("postgres", "CREATE ROLE " + OWNER);
    }

    public static synchronized Postgres shared() throws IOException {
        if (shared == null) {
            shared = new Postgres();
        }
        return shared;
    }

    /** Debian keeps the server's programs off the PATH, in a folder for each version. */
    private static String program(String name) {
        File[] versions = new File("/usr/lib/postgresql").listFiles(it -> new File(it, "bin/initdb").exists());
        return Stream.of(versions == null ? new File[0] : versions)
                .max(Comparator.comparing(version -> Double.valueOf(version.getName())))
                .map(version -> version + "/bin/" + name).orElse(name);
    }

    /** The server refuses to run as root. A change of user clears the death signal. */
    private static List<String> unprivileged(String name, String... arguments) {
        List<String> command = new ArrayList<>();
        if (IS_ROOT) {
            command.addAll(List.of("setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups",
                    "--pdeathsig", "QUIT"));
        }
        command.add(program(name));
        command.addAll(List.of(arguments));
        return command;
    }

    /** Does nothing if it runs. */
    public void start() {
        if (server == null || !server.handle().isAlive()) {
            server = Child.start("postgres", home, Map.of(), unprivileged("postgres", "-D", "data", "-h", Ports.HOST,
                    "-p", Integer.toString(port), "-k", "", "-c", "fsync=on"));
            server.awaitReady(() -> server.log().contains("ready to accept connections"));
        }
    }

    public void stop(Shutdown mode) {
        server.signal(mode.signal);
        server.awaitExit();
    }

    /** Makes an empty database, and gives its name. */
    public synchronized String createDatabase() {
        String name = "cluster" + ++databases;
        query("postgres", "CREATE DATABASE " + name + " OWNER " + OWNER);
        return name;
    }

    /** A login that acts as the databases' owner. Its name shows in {@code pg_stat_activity}. */
    public void createUser(String name) {
        query("postgres",
                "CREATE ROLE %1$s LOGIN IN ROLE %2$s; ALTER ROLE %1$s SET role = %2$s".formatted(name, OWNER));
    }

    /** As the superuser. Gives a line for each row, with a bar between the columns. */
    public String query(String database, String sql) {
        return Child.run(home, List.of(program("psql"), "--no-psqlrc", "--quiet", "--no-align", "--tuples-only",
                "--host", Ports.HOST, "--port", Integer.toString(port), "--username", "postgres", "--dbname", database,
                "--command", sql)).strip();
    }

    public int port() {
        return port;
    }

    public Path directory() {
        return home;
    }

    /** The parent of all the server's processes. */
    public ProcessHandle process() {
        return server.handle();
    }
}
