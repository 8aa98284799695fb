/** The usual grok names, in the form of a pattern file. Composite patterns capture the usual flat field names. */
export const STANDARD_PATTERNS = String.raw`
# Text
WORD \b\w+\b
NOTSPACE \S+
SPACE \s*
DATA .*?
GREEDYDATA .*
QUOTEDSTRING (?<!\\)(?:"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'|\x60[^\x60\\]*(?:\\.[^\x60\\]*)*\x60)
QS %{QUOTEDSTRING}
UUID \h{8}(?:-\h{4}){3}-\h{12}
URN urn:[[:alnum:]][[:alnum:]-]{0,31}:(?:[\w()+,.:=@;$!*'/?#-]|%\h\h)+
USERNAME [0-9A-Za-z_.-]+
USER %{USERNAME}
EMAILLOCALPART [\w!#$%&'*+/=?^{|}~-]+(?:\.[\w!#$%&'*+/=?^{|}~-]+)*
EMAILADDRESS %{EMAILLOCALPART}@%{HOSTNAME}
LOGLEVEL (?i:trace|debug|info(?:rmation)?|notice|warn(?:ing)?|err(?:or)?|crit(?:ical)?|alert|fatal|severe|emerg(?:ency)?)

# Numbers
INT [-+]?\d+
POSINT \b[1-9]\d*\b
NONNEGINT \b\d+\b
BASE10NUM (?<![-+.\d])[-+]?(?:\d+(?:\.\d+|(?!\.\d))|\.\d+)(?!\d)
NUMBER %{BASE10NUM}
BASE16NUM (?<!\h)[-+]?(?:0[xX])?\h+
BASE16FLOAT (?<![\h.])[-+]?(?:0[xX])?(?:\h+(?:\.\h*)?|\.\h+)\b

# Networks
COMMONMAC \h\h(?::\h\h){5}
WINDOWSMAC \h\h(?:-\h\h){5}
CISCOMAC \h{4}(?:\.\h{4}){2}
MAC %{COMMONMAC}|%{WINDOWSMAC}|%{CISCOMAC}
IPV4OCTET 25[0-5]|2[0-4]\d|[01]?\d?\d
IPV4 (?<!\d)%{IPV4OCTET}(?:\.%{IPV4OCTET}){3}(?!\d)
IPV6GROUPS \h{1,4}(?::\h{1,4}){0,6}
IPV6 (?<!\h)(?:(?:\h{1,4}:){6}(?:%{IPV4}|\h{1,4}:\h{1,4})|%{IPV6GROUPS}?::(?:(?:\h{1,4}:){0,5}%{IPV4}|%{IPV6GROUPS})?)(?!\h)(?:%[\w.-]+)?
IP %{IPV6}|%{IPV4}
HOSTLABEL [0-9A-Za-z][0-9A-Za-z_-]{0,62}
HOSTNAME (?<![0-9A-Za-z_])%{HOSTLABEL}(?:\.%{HOSTLABEL})*(?:\.|(?![0-9A-Za-z_]))
HOST %{HOSTNAME}
IPORHOST %{IP}(?!\.?[0-9A-Za-z-]*[A-Za-z])|%{HOSTNAME}
HOSTPORT %{IPORHOST}:%{POSINT}

# Paths and addresses
UNIXPATH (?:/[\w%!$@:.,+~-]*)+
WINPATH (?:[A-Za-z]:|\\)(?:\\[^\\?*]*)+
PATH %{UNIXPATH}|%{WINPATH}
TTY /dev/(?:pts/|tty[A-Za-z]*)\d+
URIPROTO [A-Za-z][0-9A-Za-z+.-]+
URIHOST %{IPORHOST}(?::%{POSINT})?
URIPATH /[^\s?"<>\\]*
URIQUERY [^\s"\\]*
URIPARAM \?%{URIQUERY}
URIPATHPARAM %{URIPATH}%{URIPARAM}?
URI %{URIPROTO}://(?:%{USER}(?::[^@\s]*)?@)?%{URIHOST}?%{URIPATH}?%{URIPARAM}?

# Dates and times
MONTH \b(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b
MONTHNUM 1[0-2]|0?[1-9]
MONTHNUM2 1[0-2]|0[1-9]
MONTHDAY 3[01]|[12]\d|0?[1-9]
DAY (?:Mon|Fri|Sun)(?:day)?|Tue(?:sday)?|Wed(?:nesday)?|Thu(?:rsday)?|Sat(?:urday)?
YEAR \d\d(?:\d\d)?
HOUR 2[0-3]|[01]?\d
MINUTE [0-5]\d
SECOND (?:60|[0-5]?\d)(?:[.,:]\d+)?
TIME (?<!\d)%{HOUR}:%{MINUTE}:%{SECOND}(?!\d)
TZ UTC|GMT|[A-Z]{1,3}T
DATE_US %{MONTHNUM}[-/]%{MONTHDAY}[-/]%{YEAR}
DATE_EU %{MONTHDAY}[-/.]%{MONTHNUM}[-/.]%{YEAR}
DATE %{DATE_US}|%{DATE_EU}
DATESTAMP %{DATE}[ -]%{TIME}
ISO8601_TIMEZONE Z|[-+]%{HOUR}:?%{MINUTE}
ISO8601_SECOND %{SECOND}
TIMESTAMP_ISO8601 %{YEAR}-%{MONTHNUM}-%{MONTHDAY}[T ]%{HOUR}:?%{MINUTE}(?::?%{SECOND})?%{ISO8601_TIMEZONE}?
DATESTAMP_RFC822 %{DAY} %{MONTH} %{MONTHDAY} %{YEAR} %{TIME} %{TZ}
DATESTAMP_RFC2822 %{DAY}, %{MONTHDAY} %{MONTH} %{YEAR} %{TIME} %{ISO8601_TIMEZONE}
DATESTAMP_OTHER %{DAY} %{MONTH} %{MONTHDAY} %{TIME} %{TZ} %{YEAR}
DATESTAMP_EVENTLOG \d{4}%{MONTHNUM2}%{MONTHDAY}%{HOUR}%{MINUTE}%{SECOND}
HTTPDATE %{MONTHDAY}/%{MONTH}/%{YEAR}:%{TIME} %{INT}

# Syslog
SYSLOGTIMESTAMP %{MONTH} +%{MONTHDAY} %{TIME}
PROG [^\s\[\]]+
SYSLOGPROG %{PROG:program}(?:\[%{POSINT:pid}\])?
SYSLOGHOST %{IPORHOST}
SYSLOGFACILITY <%{NONNEGINT:facility}\.%{NONNEGINT:priority}>
SYSLOGORIGIN (?:%{SYSLOGFACILITY} )?%{SYSLOGHOST:logsource}
SYSLOGBASE %{SYSLOGTIMESTAMP:timestamp} %{SYSLOGORIGIN} %{SYSLOGPROG}:
SYSLOGBASE2 (?:%{SYSLOGTIMESTAMP:timestamp}|%{TIMESTAMP_ISO8601:timestamp8601}) %{SYSLOGORIGIN}(?: %{SYSLOGPROG}:)?
SYSLOGLINE %{SYSLOGBASE2} %{GREEDYDATA:message}
SYSLOG5424PRINTASCII [!-~]+
SYSLOG5424PRI <%{NONNEGINT:syslog5424_pri}>
SYSLOG5424SD (?:\[(?:[^\]\\]|\\.)*\])+
SYSLOG5424BASE %{SYSLOG5424PRI}%{NONNEGINT:syslog5424_ver} +(?:-|%{TIMESTAMP_ISO8601:syslog5424_ts}) +(?:-|%{NOTSPACE:syslog5424_host}) +(?:-|%{NOTSPACE:syslog5424_app}) +(?:-|%{NOTSPACE:syslog5424_proc}) +(?:-|%{NOTSPACE:syslog5424_msgid}) +(?:-|%{SYSLOG5424SD:syslog5424_sd})
SYSLOG5424LINE %{SYSLOG5424BASE}(?: +%{GREEDYDATA:syslog5424_msg})?
SYSLOGPAMSESSION %{SYSLOGBASE} (?<message>%{WORD:pam_module}\(%{DATA:pam_caller}\): session %{WORD:pam_session_state} for user %{USERNAME:username}(?:\(uid=\d+\))?(?: by %{GREEDYDATA:pam_by})?.*)
CRON_ACTION [A-Z]+(?: [A-Z]+)*
CRONLOG %{SYSLOGBASE} +\(%{USER:user}\) %{CRON_ACTION:action} \(%{GREEDYDATA:message}\)

# Web servers
HTTPDUSER %{EMAILADDRESS}|%{USER}
HTTPDERROR_DATE %{DAY} %{MONTH} %{MONTHDAY} %{TIME} %{YEAR}
HTTPD_REQUEST %{WORD:verb} %{NOTSPACE:request}(?: HTTP/%{NUMBER:httpversion})?|%{DATA:rawrequest}
HTTPD_COMMONLOG %{IPORHOST:clientip} %{HTTPDUSER:ident} %{HTTPDUSER:auth} \[%{HTTPDATE:timestamp}\] "%{HTTPD_REQUEST}" (?:%{NUMBER:response}|-) (?:%{NUMBER:bytes}|-)
HTTPD_COMBINEDLOG %{HTTPD_COMMONLOG} %{QS:referrer} %{QS:agent}
HTTPD_ERROR_TIME \[%{HTTPDERROR_DATE:timestamp}\]
HTTPD_ERROR_PROCESS \[pid %{POSINT:pid}(?::tid %{INT:tid})?\]
HTTPD_ERROR_SOURCE (?: [\w.]+\(\d+\):)?(?: \(%{POSINT:proxy_errorcode}\)(?<proxy_message>[^:]*):)?
HTTPD_ERROR_CLIENT \[(?:client|remote) %{IPORHOST:clientip}:%{POSINT:clientport}\]
HTTPD20_ERRORLOG %{HTTPD_ERROR_TIME} \[%{LOGLEVEL:loglevel}\](?: \[client %{IPORHOST:clientip}\])? %{GREEDYDATA:message}
HTTPD24_ERRORLOG %{HTTPD_ERROR_TIME} \[%{WORD:module}?:(?<loglevel>%{LOGLEVEL}\d?)\] %{HTTPD_ERROR_PROCESS}%{HTTPD_ERROR_SOURCE}(?: %{HTTPD_ERROR_CLIENT})?(?: (?<errorcode>AH\d+):)? %{GREEDYDATA:message}
HTTPD_ERRORLOG %{HTTPD24_ERRORLOG}|%{HTTPD20_ERRORLOG}
COMMONAPACHELOG %{HTTPD_COMMONLOG}
COMBINEDAPACHELOG %{HTTPD_COMBINEDLOG}

# Java
JAVACLASS [A-Za-z_$][\w$]*(?:\.[A-Za-z_$][\w$]*)*
JAVAFILE [\w$. -]+
JAVAMETHOD <(?:cl)?init>|[A-Za-z_$][\w$]*
JAVASTACKTRACEPART \s*at %{JAVACLASS:class}\.%{JAVAMETHOD:method}\(%{JAVAFILE:file}(?::%{INT:line})?\)
JAVATHREAD [A-Z][A-Z]-Processor\d+
JAVALOGMESSAGE %{GREEDYDATA}
CATALINA7_DATESTAMP %{MONTH} %{MONTHDAY}, \d{4} %{TIME} [AP]M
CATALINA8_DATESTAMP %{MONTHDAY}-%{MONTH}-\d{4} %{TIME}
CATALINA_DATESTAMP %{CATALINA7_DATESTAMP}|%{CATALINA8_DATESTAMP}
CATALINA7_LOG %{CATALINA7_DATESTAMP:timestamp} %{JAVACLASS:class} %{JAVALOGMESSAGE:logmessage}
CATALINA8_LOG %{CATALINA8_DATESTAMP:timestamp} (?<level>[A-Z]+) \[%{DATA:thread}\] %{JAVACLASS:class}\.%{JAVAMETHOD:method} %{JAVALOGMESSAGE:logmessage}
CATALINALOG %{CATALINA7_LOG}|%{CATALINA8_LOG}
TOMCAT_DATESTAMP \d{4}-\d\d?-\d\d? %{TIME}(?: %{ISO8601_TIMEZONE})?
TOMCATLEGACY_DATESTAMP %{TOMCAT_DATESTAMP}
TOMCATLEGACY_LOG %{TOMCAT_DATESTAMP:timestamp} \| %{LOGLEVEL:level} +\| %{JAVACLASS:class} - %{JAVALOGMESSAGE:logmessage}
TOMCAT7_LOG %{CATALINA7_LOG}
TOMCAT8_LOG %{CATALINA8_LOG}
TOMCATLOG %{TOMCATLEGACY_LOG}|%{CATALINALOG}
`;
