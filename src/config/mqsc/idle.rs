//! What a script may say that has no effect here. A dump says a great deal of it.

use mqgate_codecs::mqsc::{Command, Parameter};

use super::attributes::single;
use super::{Script, lists};
use crate::config::source::Place;

/// Values that every IBM queue manager has unless it is told otherwise. They ask for nothing, so
/// they are not listed, and what is listed is what somebody has chosen.
const DEFAULTS: &[(&str, &str)] = &[
    (
        "ACCTQ MONQ STATQ MONCHL STATCHL IMGRCOVQ OTELPCTL OTELTRAC SCOPE CLWLUSEQ MONACLS STATACLS SCHINIT SCMDSERV",
        "QMGR",
    ),
    (
        "ACCTMQI ACCTQ ACTVTRC MONCHL MONQ OTELTRAC STATCHL STATMQI STATQ",
        "OFF",
    ),
    (
        "ACCTCONO ACTVCONO AUTHOREV CHADEV CHLEV CMDEV CONFIGEV INHIBTEV LOCALEV LOGGEREV PERFMEV \
         REMOTEEV SSLEV QDPHIEV QDPLOEV MCAST",
        "DISABLED",
    ),
    ("PSCLUS PSMODE QDPMAXEV REVDNS STRSTPEV", "ENABLED"),
    (
        "DEFPRESP PMSGDLV NPMSGDLV PUBSCOPE SUBSCOPE MCAST USEDLQ CAPEXPRY OTELTRAC OTELPCTL",
        "ASPARENT",
    ),
    ("CAPEXPRY MAXPROPL", "NOLIMIT"),
    ("DEFREADA DISTL SSLFIPS AMQPCAP IMGRCOVO IMGRCOVQ", "NO"),
    ("IMGRCOVO IMGRCOVQ USEDLQ", "YES"),
    ("QSVCIEV SUITEB", "NONE"),
    ("CLWLPRTY CLWLRANK TRIGMPRI SSLRKEYC DISCINT", "0"),
    (
        "MAXINST MAXINSTC QSVCINT RETINTVL TRIGINT CLWLMRUC",
        "999999999",
    ),
    ("ACCTINT STATINT TREELIFE", "1800"),
    ("ACTIVREC ROUTEREC", "MSG"),
    ("NPMCLASS PSNPRES", "NORMAL"),
    ("IMGSCHED OTELPCTL", "MANUAL"),
    ("AUTHENMD AUTHORMD", "OS"),
    ("CERTVPOL", "ANY"),
    ("CHCKLOCL", "OPTIONAL"),
    ("CLROUTE", "DIRECT"),
    ("CLWLLEN", "100"),
    ("CLWLUSEQ", "LOCAL"),
    ("DEFBIND", "OPEN"),
    ("DEFCLXQ", "SCTQ"),
    ("DEFPRESP", "SYNC"),
    ("DISCINT", "6000"),
    ("IMGINTVL", "60"),
    ("IMGLOGLN", "OFF"),
    ("IPADDRV", "IPV4"),
    ("KAINT", "AUTO"),
    ("MARKINT", "5000"),
    ("MAXFSIZE", "DEFAULT"),
    ("MCATYPE", "PROCESS"),
    ("NPMSPEED", "FAST"),
    ("PROPCTL", "COMPAT"),
    ("PROXYSUB", "FIRSTUSE"),
    ("PSNPMSG", "DISCARD"),
    ("PSRTYCNT", "5"),
    ("PSSYNCPT", "IFPER"),
    ("QDEPTHHI", "80"),
    ("QDEPTHLO", "20"),
    ("SPLPROT", "PASSTHRU"),
    ("STRMQOS", "BESTEF"),
    ("TRIGDPTH", "1"),
    ("TRIGTYPE", "FIRST"),
];
const DEFAULT_FLAGS: &str = "NOTRIGGER HARDENBO NOHARDENBO";

const OF_EVERY_OBJECT: &str = "DESCR LIKE REPLACE NOREPLACE CMDSCOPE QSGDISP";
/// The attributes of the objects that are skipped, so that a misspelling is found there too.
const SKIPPED: &[(&str, &str)] = &[
    (
        "LISTENER",
        "ADAPTER BACKLOG COMMANDS CONTROL IPADDR LOCLNAME NTBNAMES PORT SESSIONS SOCKET TPNAME TRPTYPE",
    ),
    ("PROCESS", "APPLICID APPLTYPE ENVRDATA USERDATA"),
    ("NAMELIST", "NAMES NLTYPE"),
    (
        "SERVICE",
        "CONTROL SERVTYPE STARTARG STARTCMD STDERR STDOUT STOPARG STOPCMD",
    ),
    (
        "COMMINFO",
        "BRIDGE CCSID COMMEV ENCODING GRPADDR MCHBINT MCPROP MONINT MSGHIST NSUBHIST PORT TYPE",
    ),
    (
        "SUB",
        "DEST DESTCLAS DESTCORL DESTQMGR EXPIRY IGNSTATE PSPROP PUBACCT PUBAPPID PUBPRTY REQONLY SELECTOR \
         SUBID SUBLEVEL SUBSCOPE SUBUSER TOPICOBJ TOPICSTR USERDATA VARUSER WSCHEMA",
    ),
    (
        "CHANNEL",
        "AFFINITY AMQPKA BACKLOG BATCHHB BATCHINT BATCHLIM BATCHSZ CERTLABL CHLTYPE CLNTWGHT CLUSNL \
         CLUSTER CLWLPRTY CLWLRANK CLWLWGHT COMPHDR COMPMSG CONNAME CONVERT DEFCDISP DEFRECON DISCINT \
         HBINT JAASCFG KAINT LOCLADDR LONGRTY LONGTMR MAXINST MAXINSTC MAXMSGL MCANAME MCATYPE MCAUSER \
         MODENAME MONCHL MRDATA MREXIT MRRTY MRTMR MSGDATA MSGEXIT NETPRTY NPMSPEED PASSWORD PORT \
         PROPCTL PROTOCOL PUTAUT QMNAME RCVDATA RCVEXIT SCYDATA SCYEXIT SENDDATA SENDEXIT SEQWRAP \
         SHARECNV SHORTRTY SHORTTMR SPLPROT SSLCAUTH SSLCIPH SSLKEYP SSLKEYR SSLPEER STATCHL TMPMODEL \
         TMPQPRFX TPNAME TPROOT TRPTYPE USECLTID USEDLQ USERID XMITQ",
    ),
];

/// For an attribute that has no effect.
pub(super) fn is_default(parameter: &Parameter) -> bool {
    let keyword = &parameter.keyword.text;
    match single(parameter) {
        Ok("") => true,
        Ok(value) => (DEFAULTS.iter())
            .any(|(keywords, default)| *default == value && lists(keywords, keyword)),
        Err(_) => parameter.values.is_empty() && lists(DEFAULT_FLAGS, keyword),
    }
}

impl Script<'_> {
    /// A dump defines about a hundred objects of IBM's own, which share one warning.
    pub(super) fn list_idle(&mut self, command: &Command, place: &Place, message: String) {
        let is_of_system = command.verb.text == "DEFINE"
            && single(&command.object).is_ok_and(|name| name.starts_with("SYSTEM."));
        if is_of_system {
            let message = "some or all of this SYSTEM object has no effect here";
            self.report.warn(&self.place(&command.object), message);
        } else {
            self.report.warn(place, message);
        }
    }

    pub(super) fn skip(&mut self, command: &Command, place: &Place, reason: &str) {
        self.list_idle(command, place, format!("skipped: {reason}"));
        let kind = &command.object.keyword.text;
        let row = SKIPPED.iter().find(|(object, _)| object == kind);
        let Some((_, own)) = row.filter(|_| lists("DEFINE ALTER", &command.verb.text)) else {
            return;
        };
        let known = || {
            [own, OF_EVERY_OBJECT]
                .into_iter()
                .flat_map(str::split_whitespace)
        };
        for Parameter { keyword, .. } in &command.parameters {
            if !known().any(|word| word == keyword.text) {
                self.unknown(keyword, &format!("an attribute of {kind}"), known());
            }
        }
    }
}
