package mqgate.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import javax.jms.JMSException;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Child;
import mqgate.support.Gateway;
import mqgate.support.Scratch;
import mqgate.support.Threads;

/** A backlog drains to a peer: through mqgate's route, from a direct publisher, and through a Camel route. */
final class Routes {
    /** Turns the window's length into the size of a backlog. */
    private static final int MESSAGES_A_SECOND = 20_000;
    private static final int CAMEL_MESSAGES_A_SECOND = 3000;
    private static final List<Integer> CAMEL_CONSUMERS = List.of(1, 16);
    private static final int FILL_BATCH = 500;

    private final Options options;
    private final Peer peer;

    private Routes(Options options, Peer peer) {
        this.options = options;
        this.peer = peer;
    }

    static void run(Options options) throws Exception {
        if (!options.isSmoke()) {
            new Routes(options, new Peer.Rabbit()).report();
        }
        new Routes(options, new Peer.Mqtt()).report();
    }

    private void report() throws Exception {
        List<Window> routed = new ArrayList<>();
        List<Window> direct = new ArrayList<>();
        List<Window> alike = new ArrayList<>();
        Map<Integer, List<Window>> camel = new LinkedHashMap<>();
        try (Gateway gateway = Gateway.start(peer.toml(false), Load.MQSC)) {
            // The first round warms up.
            for (int round = 0; round <= options.rounds(); round++) {
                Main.progress("%s: round %d", peer.title(), round);
                routed.add(throughGateway(gateway));
                alike.add(directly(true));
                direct.add(directly(false));
            }
        }
        for (int consumers : options.brokers().contains(Broker.Kind.CLASSIC) ? CAMEL_CONSUMERS : List.<Integer>of()) {
            Main.progress("%s: Camel with %d", peer.title(), consumers);
            camel.put(consumers, throughCamel(consumers));
        }
        Table.start("A backlog to " + peer.title(), "", "Backlog", "Messages a second", "CPU for a message, µs",
                "mqgate to this", "Target");
        Figures own = Figures.of(measured(routed), Window::rate);
        Table.row("mqgate", backlog(MESSAGES_A_SECOND), own, Figures.of(measured(routed), Window::serverCpu), "", "");
        row("Direct, " + peer.inFlight() + " in flight", MESSAGES_A_SECOND, direct, own, Target.atLeast(0.8));
        row("The same, with the route's headers", MESSAGES_A_SECOND, alike, own, null);
        camel.forEach((consumers, windows) -> row("Camel, " + consumers + (consumers > 1 ? " consumers" : " consumer"),
                CAMEL_MESSAGES_A_SECOND, windows, own, consumers > 1 ? null : Target.atLeast(3)));
        peer.stop();
    }

    /** Several consumers lose the queue's order, so Camel with them gets no target. */
    private void row(String title, int rate, List<Window> windows, Figures own, Target target) {
        Figures other = Figures.of(measured(windows), Window::rate);
        Table.row(title, backlog(rate), other, Figures.of(measured(windows), Window::serverCpu),
                Figures.format(own.over(other)) + "x", target == null ? "" : target.verdict(own.over(other)));
    }

    private List<Window> measured(List<Window> windows) {
        return windows.subList(windows.size() - options.rounds(), windows.size());
    }

    private int backlog(int rate) {
        return (int) Math.ceil(rate * options.seconds());
    }

    private Window throughGateway(Gateway gateway) throws Exception {
        Clients.Kind client = Clients.Kind.openWire(gateway.openWirePort());
        Tally tally = fill(client, backlog(MESSAGES_A_SECOND));
        Window window = drain(gateway.process(), tally, backlog(MESSAGES_A_SECOND), () -> {
            gateway.reload(peer.toml(true), Load.MQSC);
            return null;
        });
        gateway.reload(peer.toml(false), Load.MQSC);
        Clients.checkEmpty(client, Load.QUEUE);
        return window;
    }

    private Window directly(boolean hasHeaders) throws Exception {
        Tally tally = new Tally(Tally.KIB);
        return drain(ProcessHandle.current(), tally, backlog(MESSAGES_A_SECOND), () -> {
            peer.publish(tally, backlog(MESSAGES_A_SECOND), hasHeaders);
            return null;
        });
    }

    /** From a queue of ActiveMQ Classic. */
    private List<Window> throughCamel(int consumers) throws Exception {
        Path directory = Scratch.create("camel");
        String classes = String.join(":", Options.OUTPUT.resolve("camel").toString(),
                Files.readString(Options.OUTPUT.resolve("camel.path")), System.getProperty("java.class.path"));
        try (Broker broker = new Broker(Broker.Kind.CLASSIC)) {
            broker.start();
            Child camel = Child.start("Camel", directory, Map.of(), List.of("java", "-Xmx1G", "-cp", classes,
                    "CamelRoute", Clients.Kind.url(broker.port()), peer.url(), Load.QUEUE, "" + consumers));
            List<Window> windows = new ArrayList<>();
            for (double warm = 0; windows.size() < options.rounds();) {
                Tally tally = fill(broker.client(), backlog(CAMEL_MESSAGES_A_SECOND));
                Files.createFile(directory.resolve("go"));
                camel.awaitReady(() -> Files.exists(directory.resolve("running")));
                Window window = drain(camel.handle(), tally, backlog(CAMEL_MESSAGES_A_SECOND), () -> null);
                Files.delete(directory.resolve("go"));
                camel.awaitReady(() -> !Files.exists(directory.resolve("running")));
                Clients.checkEmpty(broker.client(), Load.QUEUE);
                if (warm >= options.warmUp()) {
                    windows.add(window);
                }
                warm += window.seconds();
            }
            camel.kill();
            return windows;
        } finally {
            Scratch.delete(directory);
        }
    }

    private Tally fill(Clients.Kind kind, int count) throws JMSException {
        Tally tally = new Tally(Tally.KIB);
        peer.expect(tally);
        try (Clients clients = new Clients(kind)) {
            Session session = clients.session(true);
            MessageProducer producer = Clients.producer(session, session.createQueue(Load.QUEUE), true);
            for (int number = 1; number <= count; number++) {
                producer.send(tally.next(session));
                if (number % FILL_BATCH == 0 || number == count) {
                    session.commit();
                }
            }
        }
        return tally;
    }

    /** Times from the first arrival at the peer to the last, which leaves out the time to connect. */
    private Window drain(ProcessHandle mover, Tally tally, int count, Callable<Void> start) throws Exception {
        peer.expect(tally);
        Future<Void> started = Threads.inBackground(start);
        Await.until("the first message has arrived", () -> peer.arrived() > 0);
        Window window = Window.of(mover, () -> {
            long first = peer.arrived();
            for (long sofar = first; sofar < count; sofar = peer.arrived()) {
                long goal = Math.min(count, sofar + FILL_BATCH);
                Await.until(goal + " messages have arrived", () -> peer.arrived() >= goal);
            }
            return count - first;
        });
        Await.result(started);
        peer.collect();
        return window;
    }
}
