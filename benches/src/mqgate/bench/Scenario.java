package mqgate.bench;

/** The loads of the comparison, with mqgate's targets against the better of the other brokers. */
enum Scenario {
    PERSISTENT("Persistent, 1 + 1", new Load.OneWay(1, true, 1), Target.atLeast(1.7), 3),
    PERSISTENT_16("Persistent, 16 + 16", new Load.OneWay(16, true, 1), Target.atLeast(1.8), 4),
    TRANSACTIONS("Transactions of 100", new Load.OneWay(1, true, 100), Target.atLeast(4), 10),
    NON_PERSISTENT("Non-persistent, 1 + 1", new Load.OneWay(1, false, 1), Target.atLeast(1.8), 5),
    REQUEST_REPLY("Request/reply", new Load.RoundTrips(1, false, Tally.KIB), Target.atMost(0.6), 2),
    TRANSACTIONS_NAGLE("Transactions of 100, Nagle", TRANSACTIONS),
    NON_PERSISTENT_NAGLE("Non-persistent, Nagle", NON_PERSISTENT);

    final String title;
    final Load load;
    /** For the rate, or for the p99 of round trips. */
    final Target speed;
    final Target cpu;
    /** If the client uses Nagle's algorithm, the same load with its defaults, or else null. */
    final Scenario withoutNagle;

    Scenario(String title, Load load, Target speed, int cpuParts) {
        this.title = title;
        this.load = load;
        this.speed = speed;
        cpu = Target.atMostOneIn(cpuParts);
        withoutNagle = null;
    }

    Scenario(String title, Scenario withoutNagle) {
        this.title = title;
        load = withoutNagle.load;
        speed = withoutNagle.speed;
        cpu = withoutNagle.cpu;
        this.withoutNagle = withoutNagle;
    }

    boolean usesNagle() {
        return withoutNagle != null;
    }

    Window runOpenWire(int port, ProcessHandle server, double seconds) throws Exception {
        return load.run(usesNagle() ? Clients.Kind.openWireWithNagle(port) : Clients.Kind.openWire(port), server,
                seconds);
    }
}
