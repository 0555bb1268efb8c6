package mqgate.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** The command line. */
final class Options {
    static final String USAGE = """
            Usage: benches/run PART... [OPTIONS]
                   benches/compare [OPTIONS]

            Parts:
              idle      memory without a client
              compare   mqgate beside ActiveMQ Classic, Artemis and a bare relay
              ibm       IBM's client beside ActiveMQ's, and round trips on one core
              routes    a backlog to RabbitMQ and Mosquitto, beside a direct publisher and Apache Camel
              scale     deep queues, many connections and blocked units
              slow      quick consumers beside a slow one
              soak      mixed traffic, which fails unless memory, disk and file descriptors stay flat
              cluster   one to three members on PostgreSQL
              train     the traffic that scripts/build-guided takes its profile of

            Options:
              --seconds N       the length of a window (3; for train 8; for idle and cluster 10)
              --warm-up N       unreported seconds for each load (three windows)
              --rounds N        windows for each figure (3)
              --starts N        compare: how often each broker is started and measured (2; one alone 1)
              --brokers LIST    compare: mqgate,classic,artemis,relay, and on request guided, the binary of
                                scripts/build-guided; routes: without classic, no Camel
              --scenarios LIST  compare, ibm: persistent,persistent-16,transactions,non-persistent,request-reply;
                                compare also has transactions-nagle and non-persistent-nagle
              --chart FILE      compare: also write an SVG chart
              --minutes N       soak: its length (20)
              --smoke           tiny loads without Java brokers, Camel or RabbitMQ, only to see that the parts run

            MQGATE_BIN, GUIDED_BIN and RELAY_BIN name binaries to measure in place of new release builds.
            ARTEMIS_HOME names an unpacked distribution of Artemis to use in place of Maven's.
            """;
    /** Where benches/run has put classes and lists of jars. */
    static final Path OUTPUT = Path.of(System.getProperty("bench.output"));

    private final List<Main.Part> parts = new ArrayList<>();
    private final Map<String, String> values = new HashMap<>();

    Options(List<String> arguments) {
        for (Iterator<String> rest = arguments.iterator(); rest.hasNext();) {
            String word = rest.next();
            switch (word) {
                case "--needs", "--smoke" -> values.put(word, "");
                case "--seconds", "--warm-up", "--minutes" ->
                    take(word, rest, "(?=.*[1-9])\\d{0,6}\\.?\\d+", "a positive number");
                case "--rounds", "--starts" -> take(word, rest, "[1-9]\\d{0,3}", "a positive whole number");
                case "--brokers", "--scenarios" -> take(word, rest, "[^,].*", "a list");
                case "--chart" -> take(word, rest, ".+", "a file");
                default -> parts.add(named(Main.Part.values(), word));
            }
        }
        if (parts.isEmpty()) {
            throw new IllegalArgumentException("name a part");
        }
        if (chart().filter(file -> !Files.isDirectory(file.getParent())).isPresent()) {
            throw new IllegalArgumentException("the chart's folder does not exist");
        }
        brokers();
        scenarios();
    }

    private void take(String option, Iterator<String> rest, String pattern, String kind) {
        String value = rest.hasNext() ? rest.next() : "";
        if (!value.matches(pattern)) {
            throw new IllegalArgumentException(option + " needs " + kind);
        }
        values.put(option, value);
    }

    static String name(Enum<?> choice) {
        return choice.name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    private static <E extends Enum<E>> E named(E[] choices, String word) {
        return Stream.of(choices).filter(choice -> name(choice).equals(word)).findFirst().orElseThrow(() ->
                new IllegalArgumentException(word + " is none of " + Stream.of(choices).map(Options::name).toList()));
    }

    private <E extends Enum<E>> List<E> chosen(String option, E[] choices, List<E> otherwise) {
        return !has(option) ? otherwise
                : Stream.of(values.get(option).split(",")).map(word -> named(choices, word)).distinct().toList();
    }

    private double number(String option, double usual, double forSmoke) {
        return has(option) ? Double.parseDouble(values.get(option)) : isSmoke() ? forSmoke : usual;
    }

    boolean has(String option) {
        return values.containsKey(option);
    }

    boolean isSmoke() {
        return has("--smoke");
    }

    List<Main.Part> parts() {
        return parts;
    }

    double seconds() {
        return seconds(3);
    }

    double seconds(double usual) {
        return number("--seconds", usual, 0.05);
    }

    double warmUp() {
        return number("--warm-up", 3 * seconds(), 0.01);
    }

    double minutes() {
        return number("--minutes", 20, 0.02);
    }

    int rounds() {
        return (int) number("--rounds", 3, 1);
    }

    int starts() {
        return (int) number("--starts", brokers().size() > 1 ? 2 : 1, 1);
    }

    List<Broker.Kind> brokers() {
        return chosen("--brokers", Broker.Kind.values(), Stream.of(Broker.Kind.values())
                .filter(kind -> kind != Broker.Kind.GUIDED && !(isSmoke() && kind.isRival())).toList());
    }

    /** One with Nagle's algorithm brings along the one without. */
    List<Scenario> scenarios() {
        return chosen("--scenarios", Scenario.values(), List.of(Scenario.values())).stream()
                .flatMap(it -> it.usesNagle() ? Stream.of(it.withoutNagle, it) : Stream.of(it)).distinct().toList();
    }

    Optional<Path> chart() {
        return Optional.ofNullable(values.get("--chart")).map(Path.of(System.getenv("BENCH_CALLER"))::resolve);
    }
}
