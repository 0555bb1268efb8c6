package mqgate.channels;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import java.util.List;
import javax.jms.JMSException;
import mqgate.support.Certificates;
import mqgate.support.Jms;
import mqgate.support.Relay;
import org.junit.jupiter.api.Test;

/** Who may be at the other end of a channel, and with what rights. */
class PartnersTest extends WithPair {
    private static final String FOREIGN = "experimental_foreign_partners = true\n";
    private static final String CIPHER = "SSLCIPH(ANY_TLS12_OR_HIGHER) ";

    @Test
    void aPartnerThatNamesAnotherProductIsRefusedAtEachEndUnlessThatEndAllowsIt() throws Exception {
        try (Tripwire wire = new Tripwire(far.port())) {
            wire.editTerms(terms -> new String(terms, ISO_8859_1).replace("MQGT", "MQMM").getBytes(ISO_8859_1));
            defineFar("", "");
            defineNear("", wire.port(), "");
            send("waits");
            far.gateway.awaitLog("\"SENDER\" is not mqgate", "experimental_foreign_partners");
            defineFar(FOREIGN, "");
            near.gateway.awaitLog("\"RECEIVER\" is not mqgate", "experimental_foreign_partners");
            assertEquals(0, far.depth(ORDERS));
            defineNear(FOREIGN, wire.port(), "");
            assertArrive("waits");
        }
    }

    @Test
    void aClientCannotUseAReceiverNorASenderAClientsChannel() throws Exception {
        defineFar("", "");
        JMSException refusal = assertThrows(JMSException.class, () -> far.gateway.connect("OUT"));
        assertEquals(CMQC.MQRC_CHANNEL_CONFIG_ERROR, Jms.reason(refusal));
        far.define("", "DEFINE CHANNEL(OUT) CHLTYPE(SVRCONN)");
        defineNear("", far.port(), "");
        near.awaitStatus("OUT", "not a receiver");
    }

    @Test
    void tlsHidesMessagesAndEachEndChecksTheOther() throws Exception {
        Certificates files = new Certificates(near.gateway.directory());
        files.authority("bank");
        files.authority("other");
        files.issue("bank", "near", "/CN=near", Certificates.ELLIPTIC);
        files.issue("bank", "far", "/CN=far", Certificates.ELLIPTIC);
        String anonymous = "[tls]\n" + files.setting("partner_ca", "bank.crt");
        String identity = files.setting("certificate", "near.crt") + files.setting("key", "near.key");
        String farTls = "[tls]\n" + files.setting("certificate", "far.crt") + files.setting("key", "far.key")
                + files.setting("client_ca", "bank.crt");
        String plainClients = "\nALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) SSLCIPH(' ')";
        defineNear("", far.port(), "");
        send("a secret");

        defineFar(farTls, CIPHER + "SSLPEER('CN=near')" + plainClients);
        near.awaitStatus("OUT", "different values of SSLCIPH");
        for (List<String> attempt : List.of(
                List.of(anonymous, "", "it requires a certificate"),
                List.of("[tls]\n" + files.setting("partner_ca", "other.crt") + identity, "", "UnknownIssuer"),
                List.of(anonymous + identity, "SSLPEER('CN=else')", "the channel has SSLPEER"),
                List.of(anonymous + identity.replace("near.", "far."), "", "does not match its SSLPEER"))) {
            defineNear(attempt.get(0), far.port(), CIPHER + attempt.get(1));
            near.awaitStatus("OUT", attempt.get(2));
        }
        assertEquals(0, far.depth(ORDERS));

        try (Relay relay = Relay.to(far.port())) {
            defineNear(anonymous + identity, relay.port(),
                    "SSLCIPH(ECDHE_ECDSA_AES_128_GCM_SHA256) SSLPEER('CN=far')" + plainClients);
            String lengthy = "x".repeat(3_000_000);
            send(lengthy);
            assertArrive("a secret", lengthy);
            assertFalse(new String(relay.bytes(0, Relay.Direction.TO_SERVER), ISO_8859_1).contains("a secret"));
        }
        defineFar(farTls, CIPHER + "SSLCAUTH(OPTIONAL)" + plainClients);
        defineNear(anonymous, far.port(), CIPHER);
        send("without a certificate");
        assertArrive("without a certificate");
    }

    @Test
    void channelRulesAdmitAPartnerByNameAndItsUsersRightsLimitIt() throws Exception {
        String closed = """
                MCAUSER('nobody')
                ALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) MCAUSER('mqm')
                SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('partner') AUTHADD(CONNECT)
                SET AUTHREC PROFILE(ORDERS) OBJTYPE(QUEUE) PRINCIPAL('partner') AUTHADD(PUT, SETALL)
                SET AUTHREC PROFILE(DEV.QUEUE.2) OBJTYPE(QUEUE) PRINCIPAL('partner') AUTHADD(PUT)
                """;
        join("", closed);
        Jms.send(near.session(), "queue://RECEIVER/DEV.QUEUE.2", "forbidden");
        send("allowed");
        far.gateway.awaitLog("not authorized", "nobody", "connect");

        closed += """
                SET CHLAUTH(OUT) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)
                SET CHLAUTH(OUT) TYPE(QMGRMAP) QMNAME(OTHER) MCAUSER('partner')
                """;
        defineFar("", closed);
        far.gateway.awaitLog("not authorized", "ADDRESSMAP", "no access");
        near.awaitStatus("OUT", "not authorized");

        defineFar("", closed + "SET CHLAUTH(OUT) TYPE(QMGRMAP) QMNAME(SEND*) MCAUSER('partner')");
        assertArrive("allowed");
        far.gateway.awaitLog("cannot be delivered", "partner", "setall", "DEV.QUEUE.2");
        assertTrue(far.command(0, "browse", DEAD).contains("2035"));
        assertEquals(0, far.depth("DEV.QUEUE.2"));
    }
}
