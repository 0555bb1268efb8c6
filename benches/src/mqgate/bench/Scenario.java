package mqgate.bench;

/** The loads of the comparison, with mqgate's targets against the better of the other brokers. */
enum Scenario {
    PERSISTENT("Persistent, 1 + 1", new Load.OneWay(1, true, 1), Target.atLeast(1.7), 3),
    PERSISTENT_16("Persistent, 16 + 16", new Load.OneWay(16, true, 1), Target.atLeast(1.8), 4),
    TRANSACTIONS("Transactions of 100", new Load.OneWay(1, true, 100), Target.atLeast(4), 10),
    NON_PERSISTENT("Non-persistent, 1 + 1", new Load.OneWay(1, false, 1), Target.atLeast(1.8), 5),
    REQUEST_REPLY("Request/reply", new Load.RoundTrips(1, false, Tally.KIB), Target.atMost(0.6), 2);

    final String title;
    final Load load;
    /** For the rate, or for the p99 of round trips. */
    final Target speed;
    final Target cpu;

    Scenario(String title, Load load, Target speed, int cpuParts) {
        this.title = title;
        this.load = load;
        this.speed = speed;
        cpu = Target.atMostOneIn(cpuParts);
    }
}
