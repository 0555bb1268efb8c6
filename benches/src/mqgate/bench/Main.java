package mqgate.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import mqgate.support.Gateway;

/** Runs the parts that benches/run was asked for. Tables go to standard output, and progress to standard error. */
public final class Main {
    enum Part {
        IDLE, COMPARE, IBM, ROUTES, SCALE, SLOW, SOAK, CLUSTER, TRAIN;

        void run(Options options) throws Exception {
            switch (this) {
                case IDLE -> Idle.run(options);
                case COMPARE -> Compare.run(options);
                case IBM -> Ibm.run(options);
                case ROUTES -> Routes.run(options);
                case SCALE -> Scale.run(options);
                case SLOW -> SlowConsumer.run(options);
                case SOAK -> Soak.run(options);
                case CLUSTER -> ClusterRates.run(options);
                case TRAIN -> Training.run(options);
            }
        }

        /** What benches/run must build, fetch or install first. */
        List<String> needs(Options options) {
            List<String> needs = new ArrayList<>(List.of("mqgate"));
            switch (this) {
                case COMPARE -> {
                    options.brokers().forEach(broker -> needs.add(Options.name(broker)));
                    needs.add("strace");
                }
                case ROUTES -> needs.addAll(options.isSmoke() ? List.of("mosquitto")
                        : List.of("mosquitto", "openssl", "rabbitmq-server", "classic", "camel"));
                case SOAK, TRAIN -> needs.add("mosquitto");
                case CLUSTER -> needs.add("postgres");
                default -> { }
            }
            return needs;
        }
    }

    private Main() {
    }

    public static void main(String[] arguments) {
        Locale.setDefault(Locale.ROOT);
        Options options = parse(List.of(arguments));
        if (options.has("--needs")) {
            System.out.println(options.parts().stream().flatMap(part -> part.needs(options).stream()).distinct()
                    .collect(Collectors.joining(" ")));
            return;
        }
        // The clients' threads would keep a failed run alive.
        try {
            System.out.printf("%s on %d cores and %s, Java %s%n", Gateway.binary().getFileName(),
                    Runtime.getRuntime().availableProcessors(), Files.getFileStore(Path.of(".")).type(),
                    System.getProperty("java.version"));
            for (Part part : options.parts()) {
                part.run(options);
            }
        } catch (Exception | AssertionError failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private static Options parse(List<String> arguments) {
        if (arguments.contains("--help")) {
            System.err.print(Options.USAGE);
            System.exit(0);
        }
        try {
            return new Options(arguments);
        } catch (IllegalArgumentException mistake) {
            System.err.println("error: " + mistake.getMessage() + "; see benches/run --help");
            System.exit(2);
            throw mistake;
        }
    }

    static void progress(String format, Object... values) {
        System.err.println(format.formatted(values));
    }
}
