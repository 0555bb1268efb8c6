package mqgate;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.Charset;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import mqgate.support.Jms;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What a get does to message data: conversion, header chains and PROPCTL. */
class MqiDataTest extends WithMqi {
    private static final int BIG = 273;
    private static final int LITTLE = 546;
    private static final int AS_PUT = CMQC.MQGMO_PROPERTIES_FORCE_MQRFH2;
    /** Every page here has all of these, and most have them at places of their own. */
    private static final String TEXT = "Grüße à ÅÄÖ æ ñ é £ [a]{b}|c\\ @#$!^~ 0-9\n";
    private static final Map<Integer, String> ICONV_NAMES = new TreeMap<>(Map.of(1208, "UTF-8", 1200, "UTF-16BE",
            819, "ISO-8859-1", 1252, "CP1252"));

    static {
        IntStream.concat(IntStream.of(437, 850, 37, 273, 277, 278, 280, 284, 285, 297, 500, 1047),
                IntStream.rangeClosed(1140, 1149)).forEach(page -> ICONV_NAMES.put(page, "IBM%03d".formatted(page)));
        // iconv's IBM278 and IBM285 differ from their own euro versions in more than the euro sign.
        ICONV_NAMES.putAll(Map.of(278, "IBM1143", 285, "IBM1146"));
    }

    @Override
    String objects() {
        return """
                DEFINE QLOCAL(NONE) PROPCTL(NONE)
                DEFINE QLOCAL(ALL) PROPCTL(ALL)
                DEFINE QLOCAL(COMPAT) PROPCTL(COMPAT)
                DEFINE QLOCAL(FORCE) PROPCTL(FORCE)
                """;
    }

    @Test
    void textIsConvertedAsIconvConvertsIt() throws Exception {
        Map<Integer, byte[]> forms = new TreeMap<>();
        for (int page : ICONV_NAMES.keySet()) {
            forms.put(page, iconv(ICONV_NAMES.get(page)));
        }
        MQQueue queue = open(QUEUE);
        for (int source : forms.keySet()) {
            queue.put(coded(forms.get(source), CMQC.MQFMT_STRING, source, BIG));
            for (int target : forms.keySet()) {
                MQMessage got = coded(new byte[0], "", target, BIG);
                queue.get(got, getting(CMQC.MQGMO_CONVERT | CMQC.MQGMO_BROWSE_FIRST));
                assertEquals(target, got.characterSet);
                assertArrayEquals(forms.get(target), data(got), source + " to " + target);
            }
            MQMessage got = coded(new byte[0], "", 1200, LITTLE);
            queue.get(got, getting(CMQC.MQGMO_CONVERT));
            assertEquals(TEXT, new String(data(got), Charset.forName("UTF-16LE")), "from " + source);
        }
    }

    private record Unconvertible(int reason, String format, int source, int target) {
    }

    @Test
    void whatCannotBeConvertedComesAsItIsWithAWarning() throws Exception {
        MQQueue queue = open(QUEUE);
        byte[] bytes = "10 €".getBytes(UTF_8);
        for (Unconvertible each : List.of(new Unconvertible(2110, CMQC.MQFMT_NONE, 1208, 819),
                new Unconvertible(2111, CMQC.MQFMT_STRING, 943, 1208),
                new Unconvertible(2115, CMQC.MQFMT_STRING, 1208, 943),
                new Unconvertible(2119, CMQC.MQFMT_STRING, 1208, 819))) {
            queue.put(coded(bytes, each.format, each.source, BIG));
            MQMessage got = coded(new byte[0], "", each.target, BIG);
            assertWarning(each.reason, () -> queue.get(got, getting(CMQC.MQGMO_CONVERT)));
            assertEquals(each.source, got.characterSet);
            assertArrayEquals(bytes, data(got));
        }
        assertEquals(0, queue.getCurrentDepth());
    }

    @Test
    void textThatOutgrowsTheBufferInConversionIsNotLost() throws Exception {
        MQQueue queue = open(QUEUE);
        String text = "é".repeat(3000);
        queue.put(coded(text.getBytes(ISO_8859_1), CMQC.MQFMT_STRING, 819, BIG));
        MQMessage got = coded(new byte[0], "", 1208, BIG);
        if (channel.equals(UNSHARED)) {
            assertWarning(2120, () -> queue.get(got, getting(CMQC.MQGMO_CONVERT), 4000));
            assertEquals(819, got.characterSet);
            assertArrayEquals(text.getBytes(ISO_8859_1), data(got));
        } else {
            // Here the client takes the whole message, and keeps it for a get with more room.
            assertWarning(2080, () -> queue.get(got, getting(CMQC.MQGMO_CONVERT), 4000));
            queue.get(got, getting(CMQC.MQGMO_CONVERT), 6000);
            assertEquals(text, textOf(got));
        }
        assertEquals(0, queue.getCurrentDepth());
    }

    @Test
    @Tag("core")
    void headerChainsPassByteForByte() throws Exception {
        MQQueue queue = open(QUEUE);
        for (int encoding : new int[] {BIG, LITTLE}) {
            for (String names : List.of("MQHRF2", "MQHRF", "MQDEAD", "MQCICS", "MQIMS", "MQDEAD MQHMDE MQHRF2",
                    "MQHRF2 MQHRF2 MQCICS", "MQDEAD MQHRF MQHRF2 MQIMS")) {
                MQMessage sent = chain(encoding, names.split(" "));
                queue.put(sent);
                sent.seek(0);
                MQMessage got = get(queue, AS_PUT);
                assertEquals(List.of(sent.format, encoding), List.of(got.format, got.encoding), names);
                assertArrayEquals(data(sent), data(got), names);
            }
        }
    }

    @Test
    void aLeadingExtensionBecomesPartOfTheDescriptor() throws Exception {
        MQQueue queue = open(QUEUE);
        MQMessage sent = chain(BIG, "MQHMDE");
        sent.setVersion(CMQC.MQMD_VERSION_1);
        queue.put(sent);
        MQMessage got = get(queue, CMQC.MQGMO_BROWSE_FIRST);
        assertEquals(List.of(CMQC.MQFMT_STRING, 5, "body"),
                List.of(got.format, got.messageSequenceNumber, textOf(got)));
        assertArrayEquals(id("group"), got.groupId);
    }

    @Test
    void theJavaClassesKeepTheHeaderOnlyWherePropertyControlForcesIt() throws Exception {
        Map<String, String> formats = new TreeMap<>();
        for (String name : List.of("NONE", "ALL", "COMPAT", "FORCE")) {
            MQQueue queue = open(name);
            queue.put(chain(BIG, "MQHRF2"));
            MQMessage got = get(queue, CMQC.MQGMO_PROPERTIES_AS_Q_DEF);
            formats.put(name, got.format.trim() + " " + got.getPropertyNames("%").hasMoreElements());
        }
        assertEquals(Map.of("NONE", "MQSTR true", "ALL", "MQSTR true", "COMPAT", "MQSTR true",
                "FORCE", "MQHRF2 false"), formats);
    }

    @Test
    void aGetForCompatibilityHasTheHeaderOfAJmsMessage() throws Exception {
        MQQueue queue = open("NONE");
        Jms.send(session, "NONE", "a");
        assertEquals(CMQC.MQFMT_RF_HEADER_2, get(queue, CMQC.MQGMO_PROPERTIES_COMPATIBILITY).format);
    }

    /** Headers of these formats, and then a text. */
    private static MQMessage chain(int encoding, String... formats) throws IOException {
        ByteBuffer out = ByteBuffer.allocate(2000)
                .order(encoding == BIG ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
        for (int index = 0; index < formats.length; index++) {
            byte[] next = padded(index + 1 < formats.length ? formats[index + 1] : "MQSTR", 8);
            switch (formats[index]) {
                case "MQDEAD" -> out.put(padded("DLH", 4)).putInt(1).putInt(2053).put(padded("FULL", 48))
                        .put(padded("QM2", 48)).putInt(encoding).putInt(819).put(next).putInt(7)
                        .put(padded("mover", 28)).put(padded("2020010212000000", 16));
                case "MQHRF2" -> start(out, "RFH", 2, 72, encoding, next).putInt(1208).putInt(32)
                        .put(padded("<usr><a dt=\"i4\" >" + index + "</a></usr>", 32));
                case "MQHRF" -> start(out, "RFH", 1, 48, encoding, next).put(padded("name \"a b\"", 16));
                case "MQHMDE" -> start(out, "MDE", 2, 72, encoding, next).put(id("group")).putInt(5).putInt(0)
                        .putInt(CMQC.MQMF_MSG_IN_GROUP).putInt(-1);
                case "MQCICS" -> start(out, "CIH", 2, 180, encoding, next).put(randomBytes(148));
                default -> start(out, "IIH", 1, 84, encoding, next).put(randomBytes(52));
            }
        }
        out.put(padded("body", 4));
        return coded(Arrays.copyOf(out.array(), out.position()), "%-8s".formatted(formats[0]), 819, encoding);
    }

    private static ByteBuffer start(ByteBuffer out, String id, int version, int length, int encoding, byte[] next) {
        return out.put(padded(id, 4)).putInt(version).putInt(length).putInt(encoding).putInt(819).put(next).putInt(0);
    }

    private static byte[] padded(String text, int length) {
        return (text + " ".repeat(length - text.length())).getBytes(ISO_8859_1);
    }

    private static MQMessage coded(byte[] data, String format, int characterSet, int encoding) throws IOException {
        MQMessage message = messageOf(data);
        message.format = format;
        message.characterSet = characterSet;
        message.encoding = encoding;
        return message;
    }

    private static byte[] iconv(String target) throws Exception {
        Process iconv = new ProcessBuilder("iconv", "-f", "UTF-8", "-t", target).start();
        try (OutputStream input = iconv.getOutputStream()) {
            input.write(TEXT.getBytes(UTF_8));
        }
        byte[] output = iconv.getInputStream().readAllBytes();
        assertEquals(0, iconv.waitFor(), "the exit status of iconv for " + target);
        return output;
    }
}
