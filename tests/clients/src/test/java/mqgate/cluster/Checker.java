package mqgate.cluster;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import mqgate.cluster.History.Item;
import mqgate.cluster.History.Outcome;
import mqgate.cluster.History.Receipt;
import mqgate.cluster.History.Sending;
import mqgate.cluster.History.Taking;

/** Judges the history of a run that has ended with its queue empty. It knows nothing of the gateway. */
final class Checker {
    private final History history;
    private final Map<Item, Sending> sendings = new HashMap<>();
    private final List<Violation> violations = new ArrayList<>();

    enum Kind {
        /** Its put was acknowledged, and no transaction consumed it. */
        LOST,
        /** Two transactions consumed it. */
        DUPLICATED,
        /** It was consumed after one that was put later. */
        OUT_OF_ORDER,
        /** Two transactions that both committed were inside one unit at once. */
        OVERLAP,
        /** It was received, but never put or rolled back. */
        PHANTOM,
        /** A transaction took effect in part, or otherwise than its application was told. */
        TORN,
        /** It was received twice as if for the first time. */
        UNMARKED
    }

    record Violation(Kind kind, String detail) {
    }

    private record Consumption(Receipt receipt, Taking taking) {
        Item item() {
            return receipt.item();
        }

        @Override
        public String toString() {
            return item() + " by " + taking.id() + " (" + taking.outcome() + ")";
        }
    }

    private Checker(History history) {
        this.history = history;
        history.sendings().forEach(sending -> sending.items().forEach(item -> sendings.put(item, sending)));
    }

    static List<Violation> check(History history) {
        Checker checker = new Checker(history);
        List<Consumption> consumed = checker.consumptions();
        checker.checkReceipts();
        checker.checkCounts(consumed.stream().collect(groupingBy(Consumption::item)));
        consumed.stream().collect(groupingBy(it -> it.item().unit())).values().forEach(checker::checkUnit);
        return checker.violations;
    }

    static Set<Kind> kinds(History history) {
        return check(history).stream().map(Violation::kind).collect(toSet());
    }

    /** Of the transactions that took effect, in the order in which the messages came. */
    private List<Consumption> consumptions() {
        Map<String, Long> witnesses = history.witnesses().stream().collect(groupingBy(id -> id, counting()));
        List<Consumption> consumed = new ArrayList<>();
        for (Taking taking : history.takings()) {
            long count = witnesses.getOrDefault(taking.id(), 0L);
            boolean tookEffect = taking.outcome() == Outcome.UNKNOWN ? count > 0
                    : taking.outcome() == Outcome.COMMITTED;
            if (count != (tookEffect ? 1 : 0)) {
                report(Kind.TORN, taking + " has " + count + " witnesses");
            }
            if (tookEffect) {
                taking.receipts().forEach(receipt -> consumed.add(new Consumption(receipt, taking)));
            }
        }
        consumed.sort(Comparator.comparingLong(it -> it.receipt().time()));
        return consumed;
    }

    /** The unmarked delivery need not be the first to arrive: a frozen member can hold it up. */
    private void checkReceipts() {
        Map<Item, Taking> unmarked = new HashMap<>();
        for (Taking taking : history.takings()) {
            for (Receipt receipt : taking.receipts()) {
                Sending sending = sendings.get(receipt.item());
                if (sending == null || sending.outcome() == Outcome.ROLLED_BACK) {
                    report(Kind.PHANTOM, receipt.item() + " came to " + taking.id());
                }
                Taking other = receipt.isRedelivered() ? null : unmarked.put(receipt.item(), taking);
                if (other != null) {
                    report(Kind.UNMARKED, new Consumption(receipt, other) + ", " + new Consumption(receipt, taking));
                }
            }
        }
    }

    private void checkCounts(Map<Item, List<Consumption>> consumed) {
        consumed.values().stream().filter(all -> all.size() > 1).forEach(all -> report(Kind.DUPLICATED, all));
        for (Sending sending : history.sendings()) {
            List<Item> missing = sending.items().stream().filter(item -> !consumed.containsKey(item)).toList();
            if (sending.outcome() == Outcome.COMMITTED) {
                missing.forEach(item -> report(Kind.LOST, item));
            } else if (!missing.isEmpty() && missing.size() < sending.items().size()) {
                report(Kind.TORN, sending + " lacks " + missing);
            }
        }
    }

    /** An interrupted put may take effect after later ones, since its producer did not wait for it. */
    private void checkUnit(List<Consumption> consumed) {
        Map<Sending, Consumption> lastOfSending = new IdentityHashMap<>();
        Consumption highest = null;
        Consumption previous = null;
        for (Consumption next : consumed) {
            Sending sending = sendings.get(next.item());
            Consumption sibling = lastOfSending.put(sending, next);
            Consumption ahead = sending != null && sending.outcome() == Outcome.COMMITTED ? highest : sibling;
            if (ahead != null && ahead.item().number() > next.item().number()) {
                report(Kind.OUT_OF_ORDER, next + " came after " + ahead);
            }
            if (previous != null && previous.taking() != next.taking()
                    && next.receipt().time() < previous.taking().endTime()) {
                report(Kind.OVERLAP, next + " came before the end of " + previous);
            }
            highest = highest == null || highest.item().number() < next.item().number() ? next : highest;
            previous = next;
        }
    }

    private void report(Kind kind, Object detail) {
        violations.add(new Violation(kind, detail.toString()));
    }
}
