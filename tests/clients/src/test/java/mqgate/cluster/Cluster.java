package mqgate.cluster;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Ports;
import mqgate.support.Postgres;
import mqgate.support.Relay;

/** Gateways with the same definitions and a database of their own. Members are named a, b, c and so on. */
public final class Cluster implements AutoCloseable {
    public final Postgres postgres = Postgres.shared();
    private final String database = postgres.createDatabase();
    private final List<Member> members = new ArrayList<>();
    private final String settings;
    private final String toml;
    private final String mqsc;
    private final boolean isRelayed;

    private Cluster(String settings, String toml, String mqsc, boolean isRelayed) throws IOException {
        this.settings = settings;
        this.toml = toml;
        this.mqsc = mqsc;
        this.isRelayed = isRelayed;
    }

    /** Three members, each of which reaches the database through a relay. */
    static Cluster start(String lease, String toml, String mqsc) throws IOException {
        return new Cluster("lease = '" + lease + "'", toml, mqsc, true).grownTo(3);
    }

    /** With the default settings, and nothing between the members and the database. */
    public static Cluster plain(int size, String toml, String mqsc) throws IOException {
        return new Cluster("", toml, mqsc, false).grownTo(size);
    }

    private Cluster grownTo(int size) throws IOException {
        while (members.size() < size) {
            join();
        }
        awaitAgreement();
        return this;
    }

    Member join() throws IOException {
        String name = Character.toString('a' + members.size());
        String login = database + "_" + name;
        postgres.createUser(login);
        Relay link = Relay.to(postgres.port()).withoutRecording();
        Gateway gateway = Gateway.start("""
                %s
                [cluster]
                url = 'postgres://%s@%s:%d/%s'
                member = '%s'
                %s
                """.formatted(toml, login, Ports.HOST, isRelayed ? link.port() : postgres.port(), database, name,
                settings), mqsc);
        members.add(new Member(name, gateway, link, login));
        return members.get(members.size() - 1);
    }

    public List<Member> members() {
        return List.copyOf(members);
    }

    /** All of them, as the list of hosts of a client that prefers this one. */
    List<Member> startingWith(Member first) {
        List<Member> hosts = new ArrayList<>(members);
        Collections.rotate(hosts, -members.indexOf(first));
        return hosts;
    }

    List<Member> without(Member absent) {
        return members.stream().filter(member -> member != absent).toList();
    }

    private List<Member> running() {
        return members.stream().filter(Member::isRunning).toList();
    }

    /** Waits until the running members are ready, and each sees just those. */
    void awaitAgreement() {
        awaitAgreement(running());
    }

    /** Waits until these are ready, and each sees just these. */
    void awaitAgreement(List<Member> present) {
        List<String> names = present.stream().map(Member::name).toList();
        Await.until("the members are " + names, () -> present.stream().allMatch(member -> member.sees(view ->
                view.stream().map(it -> it.getString("name")).toList().equals(names)
                        && view.stream().noneMatch(it -> it.getBoolean("late")))));
    }

    /** Undoes every fault. */
    public void heal() {
        postgres.start();
        for (Member member : members) {
            member.link().resume();
            if (!member.isRunning()) {
                member.gateway().restart();
            }
        }
        awaitAgreement();
    }

    /** On each running member. A message on its way between two is on neither. */
    public List<Integer> depths(String queue) {
        return running().stream().map(member -> member.depth(queue)).toList();
    }

    /** Waits until that many lie on the members in all, and gives how many lie on each. */
    public List<Integer> awaitDepth(String queue, int total) {
        List<Integer> depths = new ArrayList<>();
        Await.until(queue + " has " + total + " messages", () -> {
            depths.clear();
            depths.addAll(depths(queue));
            return depths.stream().mapToInt(Integer::intValue).sum() == total;
        });
        return depths;
    }

    Member bridgeOwner() {
        Await.until("a member has the bridges", () -> running().stream().anyMatch(Member::hasBridges));
        return running().stream().filter(Member::hasBridges).findFirst().orElseThrow();
    }

    public String query(String sql) {
        return postgres.query(database, sql);
    }

    @Override
    public void close() {
        for (Member member : members) {
            member.gateway().close();
            member.link().close();
        }
        postgres.start();
    }
}
