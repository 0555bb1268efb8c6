package mqgate.cluster;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Stream;
import mqgate.cluster.Checker.Kind;
import mqgate.cluster.History.Item;
import mqgate.cluster.History.Outcome;
import mqgate.cluster.History.Receipt;
import mqgate.cluster.History.Taking;
import mqgate.support.Await;
import mqgate.support.Postgres.Shutdown;
import mqgate.support.Relay.Direction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/**
 * Keyed messages through three members while one fault follows another. Each kind comes once, or with -Dlong=true
 * again and again until 50,000 messages are acknowledged. -Dseed=N chooses another order and other victims.
 */
class ClusterFaultsTest {
    private static final boolean IS_LONG = Boolean.getBoolean("long");
    private static final int MESSAGES_MIN = IS_LONG ? 50_000 : 0;
    private static final int MESSAGES_BETWEEN_FAULTS = IS_LONG ? 500 : 50;
    private static final int REST_MILLIS = IS_LONG ? 40 : 200;
    /** Part of the texts that are sent, so it goes to the database between a transaction's fence and its commit. */
    private static final String IN_A_MESSAGE = Client.IBM + "-";

    private final Random random = new Random(Long.getLong("seed", 1414));
    private final Cluster cluster = Cluster.start("2s", Traffic.TOML, "");
    private final Traffic traffic = new Traffic(cluster, random, REST_MILLIS);

    private enum Fault {
        KILL, KILL_AND_RESTART_AT_ONCE, TERMINATE, FREEZE, FREEZE_IN_TRANSACTION, CUT_OFF, LOSE_AN_ANSWER,
        RESTART_DATABASE, CRASH_DATABASE
    }

    ClusterFaultsTest() throws IOException {
    }

    @AfterEach
    void stop() {
        traffic.close();
        cluster.close();
    }

    @Test
    void nothingIsLostRepeatedOrReordered() throws Exception {
        List<Fault> faults = new ArrayList<>(List.of(Fault.values()));
        int count = 0;
        do {
            Collections.shuffle(faults, random);
            for (Fault fault : faults) {
                traffic.spread();
                traffic.awaitProgress(MESSAGES_BETWEEN_FAULTS);
                Member victim = cluster.members().get(random.nextInt(cluster.members().size()));
                System.out.printf("%tT fault %d after %d messages: %s, %s%n", System.currentTimeMillis(), ++count,
                        traffic.acknowledged(), fault, victim);
                inflict(fault, victim);
                cluster.heal();
                traffic.awaitProgress(MESSAGES_BETWEEN_FAULTS);
            }
        } while (traffic.acknowledged() < MESSAGES_MIN);

        History history = traffic.finish();
        summarize(history, count);
        assertEquals(List.of(), Checker.check(history).stream().limit(20).toList());
        assertEquals(List.of(0, 0, 0), cluster.depths("DEV.DEAD.LETTER.QUEUE"));
        assertPlantedFaultsAreFound(history);
    }

    private void inflict(Fault fault, Member victim) {
        switch (fault) {
            case KILL -> {
                victim.gateway().kill();
                awaitTakeover(victim);
            }
            case KILL_AND_RESTART_AT_ONCE -> victim.gateway().restart();
            case TERMINATE -> {
                assertEquals(0, victim.gateway().terminate());
                awaitTakeover(victim);
            }
            case FREEZE -> {
                victim.gateway().signal("STOP");
                awaitTakeover(victim);
                victim.gateway().signal("CONT");
            }
            case FREEZE_IN_TRANSACTION -> {
                String transaction = freezeInTransaction(victim);
                awaitTakeover(victim);
                assertEquals("aborted", cluster.query("SELECT pg_xact_status('" + transaction + "')"));
                victim.gateway().signal("CONT");
            }
            case CUT_OFF -> {
                // What was held back reaches the database after the takeover, and must be fenced.
                victim.link().stall();
                awaitTakeover(victim);
            }
            case LOSE_AN_ANSWER -> loseAnAnswer(victim);
            case RESTART_DATABASE -> cluster.postgres.stop(Shutdown.FAST);
            case CRASH_DATABASE -> cluster.postgres.stop(Shutdown.IMMEDIATE);
        }
    }

    private void awaitTakeover(Member victim) {
        cluster.awaitAgreement(cluster.without(victim));
        traffic.awaitProgress(MESSAGES_BETWEEN_FAULTS);
    }

    /** Gives the id of the transaction, which has written and so holds locks. */
    private String freezeInTransaction(Member victim) {
        while (true) {
            Await.result(victim.link().stallAt(IN_A_MESSAGE, Direction.TO_SERVER));
            victim.gateway().signal("STOP");
            String transaction = openTransaction(victim, "idle in transaction");
            if (!transaction.isEmpty()) {
                return transaction;
            }
            // On a busy machine the database can end it before we look.
            victim.gateway().signal("CONT");
            cluster.heal();
            traffic.spread();
        }
    }

    /** The database commits, and the member hears only that the connection has ended. */
    private void loseAnAnswer(Member victim) {
        Await.result(victim.link().stallAt(IN_A_MESSAGE, Direction.TO_CLIENT));
        Await.until("the transaction has ended", () -> openTransaction(victim, "%").isEmpty());
        victim.link().cut();
    }

    private String openTransaction(Member member, String state) {
        return cluster.query("SELECT backend_xid FROM pg_stat_activity WHERE usename = '%s' AND state LIKE '%s'"
                .formatted(member.login(), state));
    }

    private static void summarize(History history, int faults) {
        System.out.printf("%d faults; %d messages acknowledged; %d redeliveries; interrupted commits: %d of producers, "
                + "%d of consumers%n", faults,
                history.sendings().stream().filter(it -> it.outcome() == Outcome.COMMITTED)
                        .mapToInt(it -> it.items().size()).sum(),
                history.takings().stream().flatMap(it -> it.receipts().stream()).filter(Receipt::isRedelivered).count(),
                history.sendings().stream().filter(it -> it.outcome() == Outcome.UNKNOWN).count(),
                history.takings().stream().filter(it -> it.outcome() == Outcome.UNKNOWN).count());
    }

    /** Changes what the consumers saw of two acknowledged messages of one unit. */
    private static void assertPlantedFaultsAreFound(History history) {
        List<Item> acknowledged = history.sendings().stream().filter(it -> it.outcome() == Outcome.COMMITTED)
                .flatMap(it -> it.items().stream()).toList();
        Item first = acknowledged.get(0);
        Item second = acknowledged.stream().skip(1).filter(it -> it.unit().equals(first.unit())).findFirst()
                .orElseThrow();
        assertEquals(Set.of(Kind.LOST), Checker.kinds(replace(history, Map.of(first, List.of()))));
        assertTrue(Checker.kinds(replace(history, Map.of(first, List.of(first, first)))).contains(Kind.DUPLICATED));
        assertEquals(Set.of(Kind.OUT_OF_ORDER),
                Checker.kinds(replace(history, Map.of(first, List.of(second), second, List.of(first)))));
    }

    private static History replace(History history, Map<Item, List<Item>> changes) {
        Stream<Taking> takings = history.takings().stream().map(taking -> new Taking(taking.id(),
                taking.receipts().stream().flatMap(it -> changes.getOrDefault(it.item(), List.of(it.item())).stream()
                        .map(item -> new Receipt(item, it.time(), it.isRedelivered()))).toList(),
                taking.endTime(), taking.outcome()));
        return new History(history.sendings(), takings.toList(), history.witnesses());
    }
}
