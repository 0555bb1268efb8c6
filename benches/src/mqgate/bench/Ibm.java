package mqgate.bench;

import java.math.BigInteger;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import mqgate.support.Await;
import mqgate.support.Child;
import mqgate.support.Gateway;

/** What a call costs through IBM's client and through ActiveMQ's, and round trips on one core. */
final class Ibm {
    private static final Target CPU = Target.atMost(1.5);

    private Ibm() {
    }

    static void run(Options options) throws Exception {
        try (Gateway gateway = Gateway.start("", Load.MQSC + Clients.NO_SHARING)) {
            calls(options, gateway);
            oneCore(options, gateway);
        }
    }

    private static void calls(Options options, Gateway gateway) throws Exception {
        int port = gateway.openWirePort();
        Table.start("mqgate's CPU for a call, µs", "", "IBM's client", "OpenWire, in step", "Ratio", "Target",
                "OpenWire, defaults", "Ratio", "Messages a second, IBM's client");
        for (Scenario scenario : options.scenarios().stream().filter(it -> !it.usesNagle()).toList()) {
            List<Clients.Kind> kinds = List.of(Clients.Kind.ibm(gateway),
                    Clients.Kind.openWireInStep(port, scenario.load.isPersistent()), Clients.Kind.openWire(port));
            List<List<Window>> windows = Window.inTurn(options, kinds,
                    (kind, seconds) -> scenario.load.run(kind, gateway.process(), seconds));
            List<Figures> cpu = windows.stream()
                    .map(own -> Figures.of(own, window -> window.serverCpu() / scenario.load.calls())).toList();
            double ratio = cpu.get(0).over(cpu.get(1));
            Table.row(scenario.title, cpu.get(0), cpu.get(1), CPU.show(ratio), CPU.verdict(ratio), cpu.get(2),
                    CPU.show(cpu.get(0).over(cpu.get(2))), Figures.of(windows.get(0), Window::rate));
        }
        Table.note("A call is a send, a receive or a commit. In step, ActiveMQ's client waits for each send, "
                + "asks for each message and waits for a persistent one's removal, as IBM's does.");
    }

    private static void oneCore(Options options, Gateway gateway) throws Exception {
        BigInteger all = new BigInteger(Usage.status(ProcessHandle.current(), "Cpus_allowed").replace(",", ""), 16);
        BigInteger one = BigInteger.ONE.shiftLeft(all.getLowestSetBit());
        gateway.restartUnder(List.of("taskset", one.toString(16)));
        List<Integer> requesters = List.of(1, Load.PAIRS_MAX);
        confineClient(all.equals(one) ? all : all.andNot(one));
        List<List<Window>> windows = Window.inTurn(options, requesters, (pairs, seconds) ->
                new Load.RoundTrips(pairs, true, 2 * Tally.KIB)
                        .run(Clients.Kind.ibm(gateway), gateway.process(), seconds));
        confineClient(all);
        Table.start("Persistent request/reply of 2 KiB through IBM's client, with mqgate on one core", "Requesters",
                "Round trips a second", "p99, µs", "mqgate's CPU for one, µs", "Client CPU, µs");
        for (int index = 0; index < requesters.size(); index++) {
            List<Window> own = windows.get(index);
            Table.row(requesters.get(index), Figures.of(own, Window::rate), Figures.of(own, Window::p99Micros),
                    Figures.of(own, Window::serverCpu), Figures.of(own, Window::clientCpu));
        }
    }

    /** taskset gives up if a thread ends under it. */
    private static void confineClient(BigInteger cores) {
        List<String> command = List.of("taskset", "--all-tasks", "--pid", cores.toString(16),
                "" + ProcessHandle.current().pid());
        Await.until("the client has moved", () -> Child.start("taskset", Path.of("."), Map.of(), command)
                .awaitExit() == 0);
    }
}
