package mqgate.bench;

import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.activemq.ActiveMQConnectionMetaData;

/** mqgate, ActiveMQ Classic, Artemis and a bare relay in turn, under the same loads from the same client. */
final class Compare {
    private final Options options;
    private final Random order = new Random(1);
    private final Map<Broker.Kind, Results> results = new EnumMap<>(Broker.Kind.class);
    private final Set<String> descriptions = new LinkedHashSet<>();

    private static final class Results {
        private final Map<Scenario, List<Window>> windows = new EnumMap<>(Scenario.class);
        private final List<Double> readyMillis = new ArrayList<>();
        private final List<Double> readyMebibytes = new ArrayList<>();
        private final List<Double> peakMebibytes = new ArrayList<>();
    }

    /** One quantity for each broker, and the rivals' figures to beat. The target may be null. */
    record Row(String title, Map<Broker.Kind, Figures> figures, List<Figures> rivals, boolean isMoreBetter,
            Target target) {
        /** Its median over the better of the rivals', or NaN if either was not run. */
        double ratio(Broker.Kind kind) {
            DoubleStream medians = rivals.stream().mapToDouble(Figures::median);
            Figures own = figures.get(kind);
            return own == null ? Double.NaN
                    : own.median() / (isMoreBetter ? medians.max() : medians.min()).orElse(Double.NaN);
        }

        boolean hasOtherRivals() {
            return rivals.size() > ofRivals(figures).size();
        }

        String shownRatio(Broker.Kind kind) {
            if (!figures.containsKey(kind)) {
                return "-";
            }
            return target == null ? Figures.format(ratio(kind)) + "x" : target.show(ratio(kind));
        }

        String verdict(Broker.Kind kind) {
            return target == null || !figures.containsKey(kind) ? "" : target.verdict(ratio(kind));
        }
    }

    private Compare(Options options) {
        this.options = options;
    }

    static void run(Options options) throws Exception {
        Compare compare = new Compare(options);
        for (int start = 0; start < options.starts(); start++) {
            compare.measure(start == 0 && compare.checksSyncs());
        }
        compare.report();
    }

    /** One broker alone is being tuned, and should start at once. */
    private boolean checksSyncs() {
        return options.brokers().size() > 1 || options.isSmoke();
    }

    /** All are up together and take turns at each window, so that the machine's changes fall on all alike. */
    private void measure(boolean checksSyncs) throws Exception {
        Map<Broker.Kind, Broker> brokers = new EnumMap<>(Broker.Kind.class);
        try {
            for (Broker.Kind kind : options.brokers()) {
                brokers.put(kind, new Broker(kind));
                timeStarts(brokers.get(kind), results.computeIfAbsent(kind, absent -> new Results()), checksSyncs);
            }
            for (Broker broker : brokers.values()) {
                broker.start();
                Main.progress("%s is process %d; warming up", broker.description(), broker.process().pid());
                for (Scenario scenario : options.scenarios()) {
                    scenario.runOpenWire(broker.port(), broker.process(), options.warmUp());
                }
            }
            for (int round = 0; round < options.rounds(); round++) {
                for (Scenario scenario : options.scenarios()) {
                    // What a broker leaves to clean up must not always fall on the same other.
                    List<Broker.Kind> kinds = new ArrayList<>(brokers.keySet());
                    Collections.shuffle(kinds, order);
                    for (Broker.Kind kind : kinds) {
                        measureWindow(kind, brokers.get(kind), scenario);
                    }
                }
            }
            for (Broker.Kind kind : brokers.keySet()) {
                results.get(kind).peakMebibytes.add(Usage.mebibytes(brokers.get(kind).process(), "VmHWM"));
            }
        } finally {
            brokers.values().forEach(Broker::close);
        }
    }

    /** With no other broker up. */
    private void timeStarts(Broker broker, Results own, boolean checksSyncs) throws Exception {
        descriptions.add(broker.description());
        if (checksSyncs) {
            broker.checkSyncs();
        }
        for (int round = 0; round < options.rounds(); round++) {
            own.readyMillis.add(broker.start());
            own.readyMebibytes.add(Usage.mebibytes(broker.process(), "VmRSS"));
        }
        broker.stop();
    }

    private void measureWindow(Broker.Kind kind, Broker broker, Scenario scenario) throws Exception {
        Window window = scenario.runOpenWire(broker.port(), broker.process(), options.seconds());
        results.get(kind).windows.computeIfAbsent(scenario, absent -> new ArrayList<>()).add(window);
        Main.progress("  %s, %s: %.0f/s, %.1f us of CPU", scenario.title, kind.title, window.rate(),
                window.serverCpu());
    }

    private void report() throws Exception {
        List<Row> rates = new ArrayList<>();
        List<Row> serverCpu = new ArrayList<>();
        List<Row> clientCpu = new ArrayList<>();
        List<Row> others = new ArrayList<>();
        for (Scenario scenario : options.scenarios()) {
            boolean isRoundTrip = scenario.load instanceof Load.RoundTrips;
            rates.add(row(scenario.title, scenario, Window::rate, true, isRoundTrip ? null : scenario.speed));
            serverCpu.add(row(scenario.title, scenario, Window::serverCpu, false, scenario.cpu));
            clientCpu.add(row(scenario.title, scenario, Window::clientCpu, false, null));
            if (isRoundTrip) {
                others.add(row("Request/reply p99, µs", scenario, Window::p99Micros, false, scenario.speed));
            }
        }
        others.add(row("Peak memory, MiB", own -> own.peakMebibytes, Target.atMostOneIn(10)));
        others.add(row("Memory when ready, MiB", own -> own.readyMebibytes, null));
        others.add(row("Time to ready, ms", own -> own.readyMillis, Target.atMostOneIn(20)));

        Map<String, List<Row>> panels = new LinkedHashMap<>();
        panels.put("Messages a second", rates);
        panels.put("Server CPU for a message, µs", serverCpu);
        panels.put("Latency, memory and start", others);
        panels.forEach(this::print);
        print("Client CPU for a message, µs", clientCpu);
        String method = "Messages of 1 KiB. Medians and ranges of %d windows of %s s.".formatted(
                options.starts() * options.rounds(), Figures.format(options.seconds()));
        Table.note("%s Each load was warmed up for %s s. Sent equalled received in every window. %s%n%n"
                + "ActiveMQ's client %s; %s.", method, Figures.format(options.warmUp()),
                checksSyncs() ? "Each broker was seen to wait for its syncs." : "Syncs were not checked.",
                ActiveMQConnectionMetaData.PROVIDER_VERSION, String.join("; ", descriptions));
        if (options.scenarios().stream().anyMatch(Scenario::usesNagle)) {
            Table.note("In a row with Nagle's algorithm, a rival counts with its better figure, with or without it.");
        }
        if (options.chart().isPresent()) {
            // A stalled rival's bar would overstate the lead.
            panels.values().forEach(rows -> rows.removeIf(Row::hasOtherRivals));
            Files.writeString(options.chart().get(), Chart.draw(List.copyOf(results.keySet()), panels, method));
        }
    }

    private Row row(String title, Scenario scenario, ToDoubleFunction<Window> quantity, boolean isMoreBetter,
            Target target) {
        Map<Broker.Kind, Figures> figures = figures(scenario, quantity);
        List<Figures> rivals = new ArrayList<>(ofRivals(figures));
        // Nagle's algorithm can stall a rival, which then counts with the client's defaults.
        if (scenario.usesNagle()) {
            rivals.addAll(ofRivals(figures(scenario.withoutNagle, quantity)));
        }
        return new Row(title, figures, rivals, isMoreBetter, target);
    }

    private Map<Broker.Kind, Figures> figures(Scenario scenario, ToDoubleFunction<Window> quantity) {
        Map<Broker.Kind, Figures> figures = new EnumMap<>(Broker.Kind.class);
        results.forEach((kind, own) -> figures.put(kind, Figures.of(own.windows.get(scenario), quantity)));
        return figures;
    }

    private static List<Figures> ofRivals(Map<Broker.Kind, Figures> figures) {
        return figures.keySet().stream().filter(Broker.Kind::isRival).map(figures::get).toList();
    }

    private Row row(String title, Function<Results, List<Double>> values, Target target) {
        Map<Broker.Kind, Figures> figures = new EnumMap<>(Broker.Kind.class);
        results.forEach((kind, own) -> figures.put(kind, Figures.of(values.apply(own), value -> value)));
        // The relay is a ceiling for speed alone.
        figures.remove(Broker.Kind.RELAY);
        return new Row(title, figures, ofRivals(figures), false, target);
    }

    private void print(String title, List<Row> rows) {
        boolean hasRival = results.keySet().stream().anyMatch(Broker.Kind::isRival);
        List<Broker.Kind> rated = results.keySet().stream().filter(kind -> hasRival && !kind.isRival()).toList();
        Table.start(title, "", results.keySet().stream().map(kind -> kind.title).toList(),
                rated.stream().flatMap(kind -> Stream.of(kind.title + " to the better", "Target")).toList());
        for (Row row : rows) {
            Table.row(row.title(),
                    results.keySet().stream().map(kind -> Objects.toString(row.figures().get(kind), "-")).toList(),
                    rated.stream().flatMap(kind -> Stream.of(row.shownRatio(kind), row.verdict(kind))).toList());
        }
    }
}
