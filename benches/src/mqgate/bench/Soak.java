package mqgate.bench;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.function.ToDoubleFunction;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Threads;

/** A long mix of traffic, which fails if the gateway's memory, disk or file descriptors grow. */
final class Soak {
    /** The first quarter warms up, and the last is compared with the second. */
    private static final int SAMPLES_A_QUARTER = 30;
    private static final double GROWTH_MAX = 0.05;
    private static final List<String> QUEUES = List.of("PLAIN", "BATCHES", "ORDERED", "WORK", "REPORTED", "REPORTS",
            "REQUESTS", "VISITS", "DEV.DEAD.LETTER.QUEUE");
    /** The slack is for what comes in steps: the allocator's arenas, a segment of the journal, a reconnect. */
    private static final List<Resource> RESOURCES = List.of(
            new Resource("Anonymous memory, MiB", Sample::memory, 2),
            new Resource("Disk, MiB", Sample::disk, 8),
            new Resource("File descriptors", Sample::descriptors, 2));

    private record Sample(double memory, double disk, double descriptors) {
        static Sample of(Gateway gateway) throws IOException {
            return new Sample(Usage.mebibytes(gateway.process(), "RssAnon"),
                    Usage.diskBytes(gateway.directory().resolve("data").toFile()) / Usage.MIB,
                    Usage.descriptors(gateway.process()));
        }
    }

    private record Resource(String title, ToDoubleFunction<Sample> value, double slack) {
    }

    private Soak() {
    }

    static void run(Options options) throws Exception {
        Peer peer = new Peer.Mqtt();
        Map<String, Tally> tallies = new LinkedHashMap<>();
        List<Sample> samples;
        try (Gateway gateway = Gateway.start(Mix.TOML + peer.toml(true), Load.MQSC)) {
            try (Mix mix = new Mix(gateway, peer)) {
                List<Window.Step> steps = mix.open(tallies);
                Future<List<Sample>> sampling = Threads.inBackground(() -> sample(gateway, options.minutes()));
                Window.repeat(options.minutes() * 60, steps);
                samples = Await.result(sampling);
            }
            for (String queue : QUEUES) {
                Clients.checkEmpty(Clients.Kind.ibm(gateway), queue);
            }
        }
        peer.stop();
        Table.start("A soak of " + Figures.format(options.minutes()) + " minutes", "", "Sent", "Received");
        tallies.forEach((title, tally) -> Table.row(title, tally.sent(), tally.received()));
        tallies.values().forEach(Tally::check);
        // Nothing has settled in a smoke run.
        if (!isFlat(samples) && !options.isSmoke()) {
            throw new AssertionError("the gateway's use of a resource has grown");
        }
    }

    private static List<Sample> sample(Gateway gateway, double minutes) throws Exception {
        List<Sample> samples = new ArrayList<>();
        int count = 4 * SAMPLES_A_QUARTER;
        while (samples.size() < count) {
            Sample sample = Sample.of(gateway);
            if (minutes >= 1 && samples.size() % 6 == 0) {
                Main.progress("%.1f min: %.1f MiB of memory, %.0f MiB of disk, %.0f descriptors",
                        minutes * samples.size() / count, sample.memory(), sample.disk(), sample.descriptors());
            }
            samples.add(sample);
            Thread.sleep((long) (minutes * 60_000 / count));
        }
        return samples;
    }

    private static boolean isFlat(List<Sample> samples) {
        Table.start("Resources in each quarter", "", "Warm-up", "Second", "Third", "Last", "Allowed", "Flat");
        boolean areAllFlat = true;
        for (Resource resource : RESOURCES) {
            List<Figures> quarters = new ArrayList<>();
            for (int first = 0; first < samples.size(); first += SAMPLES_A_QUARTER) {
                quarters.add(Figures.of(samples.subList(first, first + SAMPLES_A_QUARTER), resource.value()));
            }
            double allowed = quarters.get(1).median() * (1 + GROWTH_MAX) + resource.slack();
            boolean isFlat = quarters.get(3).median() <= allowed;
            Table.row(resource.title(), quarters, allowed, isFlat ? "yes" : "**no**");
            areAllFlat &= isFlat;
        }
        return areAllFlat;
    }
}
