package mqgate.bench;

import java.util.ArrayList;
import java.util.List;
import mqgate.support.Gateway;

/** The memory of a gateway in dev mode, with an empty store, all three listeners and no client. */
final class Idle {
    private static final Target MEMORY = new Target(false, 20, "at most 20");

    private Idle() {
    }

    static void run(Options options) throws Exception {
        List<Double> resident = new ArrayList<>();
        List<Double> anonymous = new ArrayList<>();
        for (int round = 0; round < options.rounds(); round++) {
            try (Gateway gateway = Gateway.start("", "")) {
                Thread.sleep((long) (options.seconds(10) * 1000));
                resident.add(Usage.mebibytes(gateway.process(), "VmRSS"));
                anonymous.add(Usage.mebibytes(gateway.process(), "RssAnon"));
            }
        }
        Figures all = Figures.of(resident, value -> value);
        Table.start("Idle memory, MiB", "Resident", "Of that, not from a file", "Target");
        Table.row(all, Figures.of(anonymous, value -> value), MEMORY.verdict(all.median()));
    }
}
