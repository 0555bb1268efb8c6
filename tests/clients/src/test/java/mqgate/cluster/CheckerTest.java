package mqgate.cluster;

import static mqgate.cluster.History.Outcome.COMMITTED;
import static mqgate.cluster.History.Outcome.ROLLED_BACK;
import static mqgate.cluster.History.Outcome.UNKNOWN;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import mqgate.cluster.Checker.Kind;
import mqgate.cluster.History.Item;
import mqgate.cluster.History.Outcome;
import mqgate.cluster.History.Receipt;
import mqgate.cluster.History.Sending;
import mqgate.cluster.History.Taking;
import org.junit.jupiter.api.Test;

/** The checker finds each planted fault and nothing else, and accepts whatever an interrupted commit allows. */
class CheckerTest {
    /** The story of one unit. Messages are marked as a correct server would. */
    private static final class Story {
        private final History history = new History(new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
        private final Set<Item> seen = new HashSet<>();
        private long time;

        private static List<Item> items(int... numbers) {
            return IntStream.of(numbers).mapToObj(number -> new Item("unit", number)).toList();
        }

        Story send(Outcome outcome, int... numbers) {
            history.sendings().add(new Sending(items(numbers), outcome));
            return this;
        }

        Story take(Outcome outcome, int... numbers) {
            List<Receipt> receipts = items(numbers).stream().map(it -> new Receipt(it, time += 10, !seen.add(it)))
                    .toList();
            history.takings().add(new Taking("taking " + time, receipts, time += 10, outcome));
            return this;
        }

        /** The last transaction's put has arrived. */
        Story witness() {
            history.witnesses().add(history.takings().get(history.takings().size() - 1).id());
            return this;
        }

        Story consume(int... numbers) {
            return take(COMMITTED, numbers).witness();
        }

        /** The next message comes before the last transaction has ended. */
        Story meanwhile() {
            time -= 15;
            return this;
        }

        Story forgetDeliveries() {
            seen.clear();
            return this;
        }

        void shows(Kind... kinds) {
            assertEquals(Set.of(kinds), Checker.kinds(history));
        }
    }

    private static Story sent() {
        return new Story().send(COMMITTED, 1).send(COMMITTED, 2);
    }

    @Test
    void acceptsRollbacksAndEitherOutcomeOfAnInterruptedCommit() {
        sent().take(ROLLED_BACK, 1, 2).consume(1).consume(2).shows();
        sent().take(UNKNOWN, 1).consume(1, 2).shows();
        sent().take(UNKNOWN, 1).witness().consume(2).shows();
        sent().send(UNKNOWN, 3, 4).send(ROLLED_BACK, 5).consume(1, 2).shows();
        sent().send(UNKNOWN, 3, 4).send(COMMITTED, 5).consume(1, 2, 5, 3, 4).shows();
    }

    @Test
    void findsALoss() {
        sent().consume(2).shows(Kind.LOST);
        sent().consume(1).take(ROLLED_BACK, 2).shows(Kind.LOST);
        sent().take(UNKNOWN, 1).consume(2).shows(Kind.LOST);
    }

    @Test
    void findsAMessageThatWasCommittedTwice() {
        sent().consume(1).consume(1, 2).shows(Kind.DUPLICATED);
        sent().consume(1, 2, 2).shows(Kind.DUPLICATED);
        sent().take(UNKNOWN, 1).witness().consume(1, 2).shows(Kind.DUPLICATED);
    }

    @Test
    void findsAUnitOutOfOrder() {
        sent().consume(2).consume(1).shows(Kind.OUT_OF_ORDER);
        sent().consume(2, 1).shows(Kind.OUT_OF_ORDER);
        sent().take(ROLLED_BACK, 1).consume(2).consume(1).shows(Kind.OUT_OF_ORDER);
        sent().send(UNKNOWN, 3).consume(1, 3, 2).shows(Kind.OUT_OF_ORDER);
        sent().send(UNKNOWN, 3, 4).consume(1, 2, 4, 3).shows(Kind.OUT_OF_ORDER);
    }

    @Test
    void findsTwoConsumersInOneUnitUnlessOneWasFenced() {
        sent().consume(1).meanwhile().consume(2).shows(Kind.OVERLAP);
        sent().take(UNKNOWN, 1).meanwhile().consume(1, 2).shows();
    }

    @Test
    void findsAMessageThatWasNeverPut() {
        sent().consume(1, 2, 3).shows(Kind.PHANTOM);
        sent().send(ROLLED_BACK, 3).consume(1, 2, 3).shows(Kind.PHANTOM);
    }

    @Test
    void findsATornTransaction() {
        sent().send(UNKNOWN, 3, 4).consume(1, 2, 3).shows(Kind.TORN);
        sent().take(COMMITTED, 1, 2).shows(Kind.TORN);
        sent().consume(1, 2).witness().shows(Kind.TORN);
        sent().take(ROLLED_BACK, 1).witness().consume(1, 2).shows(Kind.TORN);
    }

    @Test
    void findsARedeliveryWithoutItsMark() {
        sent().take(UNKNOWN, 1).forgetDeliveries().consume(1, 2).shows(Kind.UNMARKED);
    }
}
