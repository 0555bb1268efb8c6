package mqgate.bench;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** What a process uses, as Linux counts it. */
final class Usage {
    static final double MIB = 1024 * 1024;

    private Usage() {
    }

    /** User and system time of all its threads, ended ones included, in steps of 10 ms. */
    static double cpuMicros(ProcessHandle process) {
        return process.info().totalCpuDuration().orElseThrow().toNanos() / 1e3;
    }

    /** A line of its status, such as Cpus_allowed. */
    static String status(ProcessHandle process, String name) throws IOException {
        return Files.readAllLines(Path.of("/proc/" + process.pid(), "status")).stream()
                .filter(line -> line.startsWith(name + ":")).findFirst().orElseThrow().split("\\s+")[1];
    }

    /** A figure of its memory, such as VmHWM. */
    static double mebibytes(ProcessHandle process, String name) throws IOException {
        return Long.parseLong(status(process, name)) / 1024.0;
    }

    static int descriptors(ProcessHandle process) {
        return new File("/proc/" + process.pid(), "fd").list().length;
    }

    /** Files may vanish while they are counted. */
    static long diskBytes(File file) {
        File[] entries = file.listFiles();
        return entries == null ? file.length() : Stream.of(entries).mapToLong(Usage::diskBytes).sum();
    }
}
